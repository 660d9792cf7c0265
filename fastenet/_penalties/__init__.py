"""One penalty a file. `protocol` says what a penalty provides, and `registry` picks one."""
