"""This package matches the results of several runs, to add them up or to say what changed."""
