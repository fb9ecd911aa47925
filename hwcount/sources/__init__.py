"""Ways of watching a program's memory accesses. Each yields a `capture.Capture`."""
