"""Sweeps that serve sixteen lambdas at once, and give the path solver its starting points."""
