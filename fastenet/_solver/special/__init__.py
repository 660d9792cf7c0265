"""Fits and quantities that are no walk down a grid of lambdas."""
