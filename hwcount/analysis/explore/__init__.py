"""Other views of a run: filters, totals, listings and the timeline."""
