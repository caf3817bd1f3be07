"""Weighted least squares with fixed effects: the one place where rank is decided.

Everything here lives in whitened space, where each row is multiplied by the root of its share of
the weights, so that weighted least squares is ordinary least squares.
"""
