"""This package names the memory that was accessed. `names` runs its two steps.

First, `locate` finds the object that each access fell in: one of the user's `buffers`, a shared
mapping, a global, a heap block, or else a whole mapping, whose use `mapping_kinds` guesses.

Then objects get types, so that fields can be named. A buffer or a global has its own. The rest have
none, so `path_finder` looks for the variable through which the code reaches them, as in
`job->total`. It asks `base_variables`, which matches addresses to the variables of one function.
"""
