"""Names for code and data, in the programmer's terms."""
