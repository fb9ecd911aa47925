"""This package names instructions.

`names` gives an address its function, file and line, from the symbol table and from what
`source_locations` finds in DWARF. `jit` lists the generated functions of this process, which no
binary has. `disassembly` and `source_text` copy what reports quote into the recording.
`missing_names` says which way of building left busy code without lines or variables.
"""
