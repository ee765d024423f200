"""Bars in, forecasts out: the walk-forward engine and its baselines."""
