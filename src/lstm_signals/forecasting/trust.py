"""How far to believe the networks: by what their earlier, out-of-sample forecasts went on to explain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .streams import Delay, Smoother

MEMBER_MEMORY = 1000
TRUST_MEMORY = 1500
EVEN_ODDS_T = 2.3
"""The t-statistic of the record at which a signal is held as likely as none."""

Earned = list[tuple[int, list[float]]]
"""Records as plain values: each one's count of times, and its running means."""


class Order(NamedTuple):
    """Where the rows of several series stand once they are merged by time."""

    rows_of: Sequence[np.ndarray]  # for each series, the places of its rows
    firsts: np.ndarray  # for each distinct time, the place of its first row
    moments: np.ndarray  # for each row, the number of its time

    @classmethod
    def of(cls, times: np.ndarray, series: np.ndarray, count: int) -> Order:
        """For rows at ascending `times`, each of one of `count` series."""
        is_first = np.concatenate([[True], times[1:] != times[:-1]])
        rows_of = [(series == number).nonzero()[0] for number in range(count)]
        return cls(rows_of, is_first.nonzero()[0], is_first.cumsum() - 1)


class PoolDelay:
    """A `Delay` for each series, applied to merged rows."""

    def __init__(self, series: int, bars: int, width: int) -> None:
        self._delays = [Delay(bars, width) for _ in range(series)]

    def __call__(self, order: Order, values: np.ndarray) -> np.ndarray:
        if len(self._delays) == 1:
            return self._delays[0](values)
        earlier = np.empty(values.shape)
        for delay, rows in zip(self._delays, order.rows_of, strict=True):
            earlier[rows] = delay(values[rows])
        return earlier


class _Record:
    """Running sums that compare forecasts with outcomes, pooled over all series.

    A row sees only strictly earlier times, because another market's bar of the same day may close later.
    """

    def __init__(self, series: int, horizon: int, width: int, memory: int) -> None:
        self._forecasts = PoolDelay(series, horizon, width)
        self._means, self._before = Smoother(np.full(3 * width, memory)), Delay(1, 3 * width, fill=0)
        self._memory, self._horizon, self._seen = memory, horizon, 0

    def __call__(self, order: Order, forecasts: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """Sums of forecast × outcome, of forecast², and of the first's square, by time."""
        made = self._forecasts(order, forecasts)
        terms = np.concatenate([made * outcomes[:, None], made**2], 1)
        terms = np.add.reduceat(np.where(np.isfinite(terms[:, :1]), terms, 0), order.firsts)
        means = self._before(self._means(np.concatenate([terms, terms[:, : made.shape[1]] ** 2], 1)))
        # Outcomes that overlap are not separate evidence.
        count = np.minimum(self._seen + np.arange(len(means)), self._memory) / self._horizon
        self._seen += len(means)
        return (means * count[:, None])[order.moments].reshape(len(outcomes), 3, -1).swapaxes(0, 1)

    def earned(self) -> tuple[int, list[float]]:
        return self._seen, self._means.mean.tolist()

    def resume(self, seen: int, means: list[float]) -> None:
        self._seen, self._means = seen, Smoother(np.full(len(means), self._memory), means, seen)
        self._before(np.array([means]))


class Blend:
    """Weighs an ensemble's members by their record, then shrinks their blend by its own."""

    def __init__(self, series: int, horizon: int, members: int, noise: float = 1) -> None:
        self._members = _Record(series, horizon, members, MEMBER_MEMORY)
        self._blend = _Record(series, horizon, 1, TRUST_MEMORY)
        self.records = self._members, self._blend
        self._noise = noise  # the outcomes' variance

    def __call__(
        self, order: Order, members: np.ndarray, outcomes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The blend of each row of `members`, and the trust in it. An outcome judges an earlier row."""
        product, square, _ = self._members(order, members, outcomes)
        likelihood = (product - square / 2) / self._noise
        weights = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
        blend = (weights * members).sum(axis=1) / weights.sum(axis=1)

        product, square, variance = self._blend(order, blend[:, None], outcomes)[:, :, 0]
        slope, t = product / (square + 1e-30), product / np.sqrt(variance + 1e-30)
        return blend, slope.clip(0, 1) * (1 + np.tanh(t - EVEN_ODDS_T)) / 2 + 0.0
