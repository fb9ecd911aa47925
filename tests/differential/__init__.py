"""What the differential test of the translator is made of.

`sequences` writes random code, from the instructions of `opcodes`. `running` has a driver run it,
natively one step at a time or under the translator. `oracle` says which accesses those steps made.
The sequences and the oracle use nothing of hwcount's, lest they repeat one of its mistakes.
"""
