"""Counting with the model: in this very process, and in a command."""
