"""The C sources of the kernels. `hwcount.suite.catalogue` says what each should show."""
