"""The translator's process, and its knowledge of x86-64 instructions.

csrc/generator writes the translations. Whenever it meets an instruction for the first time,
`instructions` and `accesses` describe that from what iced-x86 says. `server` answers the requests
of csrc/translated, which runs inside the program, and `process` starts the server.

For a program under QEMU the server only decodes, with `emulated_x86_64` or `aarch64_mix`.
"""
