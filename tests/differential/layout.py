"""The numbers that the driver in tests/programs/differential is compiled with."""

CODE = 0x3456_0100_0000
MAX_CODE_BYTES = 1 << 24
TRACE = 0x3457_0000_0000

# Any form of address reaches the first area. The second has the top bit of a 32-bit address set.
# The third is within reach of %rip, and holds the stack.
LOW_AREA, MIDDLE_AREA, HIGH_AREA = 0x2000_0000, 0x9001_0000, 0x3456_0002_0000
AREA_BYTES = 2048
FS_BASE = 0x148  # so small that an address which lacked it would often lie in the same area

POOL_BYTES = 1 << 16  # of the data from which registers and memory are filled
INPUTS = 2  # for each sequence

# The marks of the bytes at which instructions start.
PLAIN, USES_VECTORS, PUSHES_FLAGS = 1, 2, 3
