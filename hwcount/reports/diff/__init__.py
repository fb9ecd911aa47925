"""The comparison of two runs. `outline` has what it says, and each other module one format."""
