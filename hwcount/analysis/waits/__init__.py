"""Where threads wait, and what else keeps them from work. See docs/internals/waiting.md."""
