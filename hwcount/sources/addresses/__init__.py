"""This package works out which memory each sample touched."""
