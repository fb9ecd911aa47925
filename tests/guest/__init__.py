"""An emulated arm64 machine: a real kernel and PMU driver, with hwcount cross-built for it."""
