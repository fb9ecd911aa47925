"""The way into the C core and the system calls under it. Only this package touches cffi."""
