"""The translator, which copies x86-64 code and puts a check before each memory access.

It runs in a process of its own (`server`), and keeps nothing about any program. For one request,
`blocks` finds the code that the entry leads to, with each instruction as `instructions` and
`accesses` describe it. `probes` decides where the checks go, and `unit` writes the code, from the
pieces in `encoding`. The other half is csrc/translated, which runs inside the program.
"""
