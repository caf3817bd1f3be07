"""Summaries, plots and tables. Results call this package lazily, on plain data."""
