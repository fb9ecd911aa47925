"""A damaged binary costs its own names, never the run."""

from contextlib import suppress

# The parsers meet bad bytes with whatever error the bytes happen to cause.
ignore_damage = suppress(Exception)
