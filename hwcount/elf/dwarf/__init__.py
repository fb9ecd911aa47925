"""This package finds its way round a binary's DWARF, in whichever files the build left it.

`info.DebugInfo` is the way in, and answers by address. A `file` is a series of units, a `unit` is a
tree of entries, and an `entry` has attributes. `line_table` gives a unit's files and lines.
`other_files` finds split DWARF and dwz's supplement, and `package` takes a .dwp file apart.

Every pass over a whole unit is made in C, by `kernel.dwarf_scanner`. An entry becomes a Python
object only when it is asked for. What entries mean is left to `symbols`.
"""
