"""Forecasts that need no network: drift, the volatility regression, and moving averages."""
