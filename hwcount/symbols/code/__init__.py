"""Names, lines and listings for instructions."""
