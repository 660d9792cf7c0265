"""A second opinion in NumPy and scipy.optimize. It shares no arithmetic with the solver."""
