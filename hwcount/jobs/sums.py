"""The name by which the suite imports `total`."""

from hwcount.analysis.compare.sums import total as total
