"""Sharing profiles: running the stages in order, and the result that users hold."""
