"""Stability selection: the columns that a lasso picks on most half-samples."""
