"""What hwcount adds to a command before it starts."""
