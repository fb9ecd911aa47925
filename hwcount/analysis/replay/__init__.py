"""Trying other layouts of a contended object, by replaying its evidence under each.

`uses` sums up the evidence, `trace` makes a run of accesses from it and counts that run's line
transfers, `layouts` proposes where the bytes could go instead, and `choice` picks the fix.
"""
