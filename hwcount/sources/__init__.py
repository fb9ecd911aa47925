"""Ways of watching a program's memory accesses. `base` defines a source, and `choose` picks one."""
