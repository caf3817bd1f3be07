"""Estimating effects: least squares, instruments, and inference after selection."""
