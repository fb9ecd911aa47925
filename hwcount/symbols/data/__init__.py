"""Names for the memory that was accessed."""
