"""Summaries for people to read. Results call this package lazily, on plain data."""
