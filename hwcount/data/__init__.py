"""The types of a recording. They depend on no kernel interface, binary or decoder."""
