"""The sources that sample a running program."""
