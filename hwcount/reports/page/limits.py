"""How much a page holds, so that it stays under 5 MB however long the run."""

MAX_PAGE_BYTES = 5_000_000
# Long names can overfill a page. It is then made again, with each of these parts in turn of
# MAX_CHART_NAMES and MAX_ALL_LISTING_ROWS.
PORTIONS = (1, 1 / 2, 1 / 4, 1 / 16)

MAX_FINDINGS = 20
MAX_ACCESS_ROWS = 12  # of a finding
MAX_MISS_ROWS = 25  # that a page on misses opens with
MAX_THREADS = 64  # in the drawing of a cache line, and in the matrix
MAX_CHART_COLUMNS = 200
MAX_CHART_NAMES = 1000  # of objects, and again of source lines
MAX_CHART_ENTRIES = 20_000  # of each of those, over all bands
MAX_TABLE_ROWS = 300
MAX_RANKS = 2000
MAX_LISTINGS = 50
MAX_LISTING_ROWS = 400  # of source, and again of instructions, in one function
MAX_ALL_LISTING_ROWS = 3000  # of each of those, over all functions
MAX_NAME_CHARACTERS = 200  # also of a line of source
MAX_HEADING_CHARACTERS = 60  # of the name that stays in view above a listing
