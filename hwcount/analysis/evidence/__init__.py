"""One class for each kind of evidence, which supplies all that differs between the kinds.

`choose.evidence_of` picks the class, and nothing else in the analysis or the reports asks what
kind of recording it has. A new source of an existing kind needs no change here.
"""
