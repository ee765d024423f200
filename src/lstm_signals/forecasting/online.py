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


def clipped(values: np.ndarray, least: ArrayLike, most: ArrayLike) -> np.ndarray:
    """Likewise for `np.clip`."""
    return np.minimum(np.maximum(values, least), most)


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
        return self.joined(rows)[: len(rows)]

    def by(self, rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """For each new row, each column as it was its own number of `lags` earlier."""
        places = np.arange(len(self._last), len(self._last) + len(rows))[:, None] - lags
        return self.joined(rows)[places, np.arange(len(lags))]

    def windows(self, rows: np.ndarray) -> np.ndarray:
        """For each new row, the last `bars` rows up to and including it, along the second axis."""
        return self.joined(rows)[np.arange(len(rows))[:, None] + np.arange(len(self._last)) + 1]

    def sliding(self, values: np.ndarray) -> np.ndarray:
        """For single values, the same as a view."""
        joined = self.joined(values)[1:]
        return np.ndarray((len(values), len(self._last)), joined.dtype, joined, 0, joined.strides * 2)

    def joined(self, rows: np.ndarray) -> np.ndarray:
        """The last `bars` rows, and then the new ones."""
        joined = np.concatenate([self._last, rows])
        self._last = joined[len(rows) :].copy()
        return joined


class Latest:
    """Each column's last known value. NaN before its first."""

    def __init__(self, columns: int) -> None:
        self._last = np.full((1, columns), np.nan)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        rows = np.concatenate([self._last, rows])
        known = np.maximum.accumulate(np.isfinite(rows) * np.arange(len(rows))[:, None])
        filled = np.take_along_axis(rows, known, axis=0)
        self._last = filled[-1:].copy()
        return filled[1:]


class Smoother:
    """Exponential means of several columns, which skip NaN.

    Each is a plain mean until it has seen `memory` values, which is 1.1 or more. `weight` counts `start` as
    that many of them.
    """

    _BLOCK = 256
    """A mean is a running sum of values over their discounts, times the latest discount. The discounts start
    afresh after this many rows, before they can underflow."""

    def __init__(self, memory: ArrayLike, start: ArrayLike = 0.0, weight: ArrayLike = 0.0) -> None:
        self._memory = np.asarray(memory, float)
        self._count, self._sum = (np.zeros_like(self._memory) + first for first in (weight, start))
        self._discount: np.ndarray | float = 1.0
        self._rows = 0

    @property
    def mean(self) -> np.ndarray:
        return self._sum * self._discount

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The means after each row of `values`."""
        seen = np.isfinite(values)
        weights = seen.astype(float)  # on a row or two, numpy is slowest at mixing types
        counts = self._count + np.add.accumulate(weights)
        rates = weights / np.minimum(np.maximum(counts, 1.0), self._memory)
        sums = rates * np.where(seen, values, 0.0)
        discounts = np.where(rates < 1.0, 1.0 - rates, 1.0)  # a first value has nothing to displace
        start = 0
        while start < len(values):
            end = min(len(values), start + self._BLOCK - self._rows)
            total, discount = sums[start:end], discounts[start:end]
            discount[0] *= self._discount
            total /= np.multiply.accumulate(discount, out=discount)
            total[0] += self._sum
            np.add.accumulate(total, out=total)
            self._sum = total[-1].copy()
            self._discount = discount[-1].copy()
            self._count = counts[end - 1].copy()
            self._rows, start = (self._rows + end - start) % self._BLOCK, end
            if not self._rows:
                self._sum, self._discount = self.mean, 1.0
        return sums * discounts
