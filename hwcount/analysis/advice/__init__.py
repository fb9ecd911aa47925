"""What to change in the program."""
