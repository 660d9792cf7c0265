"""What one public call shares with its process: threads, BLAS, memory, progress and warnings."""
