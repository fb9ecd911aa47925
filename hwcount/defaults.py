"""Defaults that the library and the command line share. Importing this loads nothing else."""

# Not a round number, so that it does not keep step with the program's own timers.
FREQUENCY = 997
MIN_SHARE = 0.01
SOURCES = ("auto", "timer")
