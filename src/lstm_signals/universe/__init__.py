"""Many tickers at once.

`pool` loads them, `tickers` gives each its own backtest, `accounts` trades them together, and `study` runs
all three from top to bottom. `tuning` searches the settings, in trials that `search` proposes and records.
"""
