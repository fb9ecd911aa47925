"""Counts as text, HTML and DataFrames."""
