"""How much a page holds, so that it stays under 5 MB however long the run."""

PAGE_BYTES = 5_000_000
# Long names can overfill a page, which then keeps a portion of CHART_NAMES and ALL_LISTING_ROWS.
PORTIONS = (1, 1 / 2, 1 / 4, 1 / 16)

FINDINGS = 20
ACCESS_ROWS = 12  # of a finding
THREADS = 64  # in the drawing of a cache line, and in the matrix
CHART_COLUMNS = 200
CHART_NAMES = 1000  # objects, and source lines
CHART_ENTRIES = 20_000  # of each of those, over all bands
TABLE_ROWS = 300
LISTINGS = 50
LISTING_ROWS = 400  # of source, and of instructions, in one function
ALL_LISTING_ROWS = 3000  # of each of those, over all functions
NAME_LENGTH = 200  # also of a line of source
