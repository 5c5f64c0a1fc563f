"""Splits, repeated fits, grid search and the metrics that reduce them."""
