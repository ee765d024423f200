"""The rows of several series, merged by time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .online import Delay


class PanelIndex(NamedTuple):
    rows_of: Sequence[np.ndarray]  # for each series, the places of its rows
    firsts: np.ndarray  # for each distinct time, the place of its first row
    time_numbers: np.ndarray  # for each row

    @classmethod
    def of(cls, times: np.ndarray, series: np.ndarray, count: int) -> PanelIndex:
        """For rows at ascending `times`, each of one of `count` series."""
        is_first = np.concatenate([[True], times[1:] != times[:-1]])
        return cls(rows_by_series(series, count), is_first.nonzero()[0], is_first.cumsum() - 1)


def rows_by_series(series: np.ndarray, count: int) -> list[np.ndarray]:
    order = series.argsort(kind="stable")
    return np.split(order, series[order].searchsorted(np.arange(1, count))) if count > 1 else [order]


class PanelDelay:
    """Each column of merged rows, as it was its own number of `lags` earlier in the same series."""

    def __init__(self, series: int, lags: Sequence[int] | np.ndarray) -> None:
        self._delays = [Delay(max(lags), len(lags)) for _ in range(series)]
        self._lags = np.array(lags)

    def __call__(self, index: PanelIndex, values: np.ndarray) -> np.ndarray:
        if len(self._delays) == 1:
            return self._delays[0].by(values, self._lags)
        earlier = np.empty(values.shape)
        for delay, rows in zip(self._delays, index.rows_of, strict=True):
            earlier[rows] = delay.by(values[rows], self._lags)
        return earlier
