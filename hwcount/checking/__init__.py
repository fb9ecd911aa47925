"""What `hwcount doctor --check` runs: work with known answers, through each counter and source."""
