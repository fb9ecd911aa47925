"""`hwcount suite`: OpenMP kernels that put the presets to the test, and the user's own tests."""
