"""This is a package so that its modules can share one browser, which ends with them."""
