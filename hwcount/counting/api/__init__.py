"""The ways in which users ask for counts."""
