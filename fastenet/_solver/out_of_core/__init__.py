"""Paths on an X that does not fit in memory."""
