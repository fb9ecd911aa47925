"""The memory that hwcount shares with its libraries inside a program."""
