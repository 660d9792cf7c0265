"""The path, from the top: `path`, `screen`, `restricted`, `models`, `working_set`, `penalty`."""
