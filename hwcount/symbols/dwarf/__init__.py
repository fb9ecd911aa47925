"""This package reads types and variables from DWARF, and parses as little of it as it can.

`entries` has checked ways to read one entry, and the others build on it. `types` turns entries for
types into layouts, which `type_names` names. `pointers` says what a pointer among those layouts
leads to. `globals` finds a global variable's entry by its address, and `scopes` lists the local
variables of a function with their locations.
"""
