"""The immutable values that calls return, and their tables, plots and files."""
