"""This package matches the results of several runs, and adds them up."""
