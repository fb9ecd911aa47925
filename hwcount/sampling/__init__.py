"""`hwcount.sample`: where in this process an event happens."""
