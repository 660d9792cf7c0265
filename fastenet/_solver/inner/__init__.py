"""The problem on the working set: coordinate descent, its acceleration, and what it runs on."""
