"""This package names instructions.

`names` gives an address its function, file and line, from the symbol table and from the index that
`line_tables` makes of a binary's DWARF. `jit` lists the generated functions of this process, which
no binary has. `disassembly` and `source_text` copy what reports quote into the recording.
"""
