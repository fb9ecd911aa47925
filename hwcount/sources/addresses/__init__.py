"""This package works out which memory each sample touched.

`from_registers` serves the sources that sample on a clock. It asks `code_window` for the
instructions round each sampled address, has `hwcount.decoding` make an address plan of them, and
evaluates the plan on a `batch` of all the samples at that address.

`from_hardware` serves the sources whose samples carry an address already. It uses the same code
only to learn each access's width and direction. Both return a `Recovered` and an `Accesses` table.
"""
