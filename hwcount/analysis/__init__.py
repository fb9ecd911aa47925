"""From a recording to findings and a verdict. docs/internals/method.md explains the rules.

`views` classifies a recording with `classify`. `summary` then draws on `verdict`, `advice` and
`explore`. Whatever differs between the kinds of source is behind one object from `evidence`.
"""
