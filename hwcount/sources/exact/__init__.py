"""The exact source: every access goes through the model in csrc/exact.

A feed is one way of getting a program's accesses to the model. Each is a subclass of
`runner.ExactSource`, in a module of its own.
"""
