"""Counting events in a block of code, a thread, named regions or a command."""
