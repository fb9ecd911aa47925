"""This package names the code and the data of a capture in the programmer's terms.

`symbolize` is the way in, and turns a capture into a recording that needs no binary any more. It
has `code` name each instruction, and then `data` name the memory that each access fell in. `dwarf`
reads the types and variables that `data` needs. `demangling` serves them all.

Naming is limited by amounts of work, such as `work_budget`, and not by the time that it takes. So
one capture always gets the same names.
"""
