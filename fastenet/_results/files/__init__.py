"""Saved files: what they hold (`schema`), older formats (`migrations`), `writing` and `reading`."""
