"""Scores, significance tests and the verdict.

`scores` gathers a `run`'s `accuracy`, `skill`, `volatility` and `performance`; `verdict` puts them in words.
"""

from ..child import Child

STATISTICS = Child("lstm_signals.evaluation.statistics", "statistics", {"OPENBLAS_NUM_THREADS": "1"})
