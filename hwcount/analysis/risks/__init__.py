"""Data that shares no cache line only by luck.

`placements` says where else the data could lie, `screening` picks the few objects whose threads
would meet there, and `search` tries those with the classifier and the replay.
"""
