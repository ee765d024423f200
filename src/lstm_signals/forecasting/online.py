"""Online algorithms. Each gives the same bits whether rows arrive together or one by one."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def side_by_side(*columns: np.ndarray) -> np.ndarray:
    """As `np.column_stack`, at a fraction of its overhead, which a live bar pays in full."""
    return np.array(columns).T.copy()


def zero_if_nan(values: np.ndarray) -> np.ndarray:
    """Likewise for `np.nan_to_num`."""
    return np.where(np.isnan(values), 0, values)


class Buffer:
    """An array that grows at the end, at constant cost per row."""

    def __init__(self, *shape: int, dtype: DTypeLike = float) -> None:
        self._buffer = np.empty((0, *shape), dtype)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._buffer[: self._length][key]

    def __deepcopy__(self, memo: dict[int, Any]) -> Buffer:
        # A copy shares the rows so far, so it is free. It is good until the original grows.
        return copy.copy(self)

    def append(self, rows: np.ndarray) -> None:
        end = self._length + len(rows)
        if end > len(self._buffer):
            roomier = np.empty((end + end // 8 + 16, *self._buffer.shape[1:]), self._buffer.dtype)
            roomier[: self._length] = self[:]
            self._buffer = roomier
        self._buffer[self._length : end] = rows
        self._length = end


class Delay:
    """Remembers the last `bars` rows of a stream. Before the stream began, they are `fill`."""

    def __init__(self, bars: int, *shape: int, fill: float = np.nan) -> None:
        self._last = np.full((bars, *shape), fill)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """For each new row, the one `bars` earlier."""
        return self._join(rows)[: len(rows)]

    def by(self, rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """For each new row, each column as it was its own number of `lags` earlier."""
        places = np.arange(len(self._last), len(self._last) + len(rows))[:, None] - lags
        return self._join(rows)[places, np.arange(len(lags))]

    def windows(self, rows: np.ndarray) -> np.ndarray:
        """For each new row, the last `bars` rows up to and including it, along the second axis."""
        return self._join(rows)[np.arange(len(rows))[:, None] + np.arange(len(self._last)) + 1]

    def _join(self, rows: np.ndarray) -> np.ndarray:
        joined = np.concatenate([self._last, rows])
        self._last = joined[len(rows) :].copy()
        return joined


class Smoother:
    """Exponential means of several columns, which skip NaN.

    Each is a plain mean until it has seen `memory` values. `weight` counts `start` as that many of them.
    """

    def __init__(self, memory: ArrayLike, start: ArrayLike = 0.0, weight: ArrayLike = 0.0) -> None:
        self._memory = np.asarray(memory, float)
        self.mean = np.zeros_like(self._memory) + start
        self.count = np.zeros_like(self._memory) + weight

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The means after each row of `values`."""
        seen = np.isfinite(values)
        weights = seen.astype(float)  # on a row or two, numpy is slowest at mixing types
        counts = self.count + np.add.accumulate(weights)
        rate = weights / np.minimum(np.maximum(counts, 1.0), self._memory)
        means, mean = rate * np.where(seen, values, 0.0), self.mean
        for row, kept in zip(means, 1.0 - rate, strict=False):
            row += kept * mean
            mean = row
        if len(means):
            self.mean, self.count = mean.copy(), counts[-1].copy()
        return means
