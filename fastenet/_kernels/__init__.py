"""All compiled code. Kernels write into the caller's arrays, return scalars and never allocate."""
