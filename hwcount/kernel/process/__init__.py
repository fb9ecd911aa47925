"""This package starts, finds and follows processes."""
