"""Where counts come from. base.py says what a back end is, and `plan.BACKENDS` lists them."""
