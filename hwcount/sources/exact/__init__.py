"""The exact source: every access goes through the model in csrc/exact."""
