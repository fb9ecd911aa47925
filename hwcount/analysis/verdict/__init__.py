"""This package turns classified accesses into findings and doubts."""
