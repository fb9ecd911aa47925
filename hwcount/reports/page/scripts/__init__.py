"""The report's JavaScript. The files are joined into one script, in the order of assembly.py."""
