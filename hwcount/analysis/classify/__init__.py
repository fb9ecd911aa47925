"""This package decides whether each access is true sharing, false sharing or neither, and why.

`sampled` and `exact` are the classifiers. Their rules give each access a `reasons.Reason`, from
which its class follows. Every number that they compare against is in `thresholds`.
"""
