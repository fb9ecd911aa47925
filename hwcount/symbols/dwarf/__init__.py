"""Readers of types, scopes and variables in debug information."""
