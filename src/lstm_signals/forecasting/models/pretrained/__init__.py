"""LSTMs trained across many series, with a vintage for each year, and the job that makes them."""
