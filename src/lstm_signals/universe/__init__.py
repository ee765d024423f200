"""Many tickers at once.

`pool` loads them, `tickers` gives each its own backtest, and `study` does that and then trades them
together. `tuning` searches the settings, in trials that `search` proposes and records.
"""
