"""What `run_backtest` returns."""

from __future__ import annotations

from ..evaluation.run import Run


class Result:
    def __init__(self, run: Run) -> None:
        self.run = run
