"""Everything that was measured and named in a run, in memory and in a file."""
