"""This package turns a stream of perf records into a capture."""
