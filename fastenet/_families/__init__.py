"""One loss a file. `protocol` says what a family provides, and `registry` finds one by name."""
