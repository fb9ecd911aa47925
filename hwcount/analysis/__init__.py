"""From a recording to findings and a verdict. docs/method.md explains the rules."""
