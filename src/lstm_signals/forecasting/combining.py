"""How far to believe a model: by what its earlier, out-of-sample forecasts went on to explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .online import Delay, Smoother, clipped
from .outcomes import lags, spans
from .panel import PanelDelay, PanelIndex

MEMBER_MEMORY = 1000
TRUST_MEMORY = 1500
EVEN_ODDS_T = 2.3
"""The t-statistic of the record at which a signal is held as likely as none."""
LEAST_SLOPE = 1e-3
"""Keeps trust above zero, so that a blend that is weighted by it is always defined."""
MOST_OVERLAP = 0.5
"""The squared correlation of two forecasts beyond which a regression on both is too unsteady to follow."""
SQUARES_VARIANCE = 4
"""Of squared standardised residuals, which have fat tails."""

type TrackRecords = list[tuple[int, list[float]]]
"""As plain values: each one's count of times, and its running means."""


class Signals(NamedTuple):
    """Departures from the baseline, a row per bar. `means` and `trust` have a column for each of `spans`."""

    means: np.ndarray  # standardised, before they are shrunk by `trust`
    trust: np.ndarray
    log_variance: np.ndarray  # already shrunk


class Combiner:
    """Weighs a model's members by their record, and then trusts their blend for what it adds to the
    pretrained networks. The return and the volatility earn trust apart."""

    def __init__(self, series: int, horizon: int, members: int, joined: bool) -> None:
        self._joined = joined  # by pretrained networks
        self._mean = _Blend(series, lags(horizon), members)
        self._variance = _Blend(series, [horizon], members, SQUARES_VARIANCE)
        self._overlap = _TrackRecord(series, [1] * 6, TRUST_MEMORY)
        self._previous = PanelDelay(series, [1] * 6)
        self._records = *self._mean.records, *self._variance.records, self._overlap
        self._given = PanelDelay(series, lags(horizon))
        self._forecast = PanelDelay(series, [horizon] * 2)
        self._scales = np.sqrt(horizon / spans(horizon))  # a model forecasts nothing beyond its horizon

    def __call__(
        self, index: PanelIndex, members: tuple[np.ndarray, np.ndarray], given: Signals, outcomes: np.ndarray
    ) -> Signals:
        """`members` are their means and log variances, and `given` is the pretrained networks' part."""
        shrunk = given.trust * given.means
        unexplained = outcomes - self._given(index, shrunk)
        means, trust = self._mean(index, members[0], outcomes[:, 0], unexplained, self._scales)
        trust, kept = self._jointly(index, shrunk, means, trust)
        total, trust = kept * shrunk + trust * means, np.maximum(trust, kept * given.trust)

        mean_then, log_variance_then = self._forecast(
            index, np.column_stack([total[:, 0], given.log_variance])
        ).T
        squares = (outcomes[:, 0] - mean_then) ** 2
        unexplained = squares * np.exp(-log_variance_then) - 1
        log_variance, share = self._variance(index, members[1], squares - 1, unexplained[:, None], 1)
        return Signals(total / trust, trust, given.log_variance + (share * log_variance)[:, 0])

    def _jointly(
        self, index: PanelIndex, given: np.ndarray, means: np.ndarray, trust: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """The trust in the model, and the share of `given` to keep, as in a regression on both at once.

        So a model that has learnt what the pretrained networks were saying takes their place.
        """
        if not self._joined:
            return trust, 1.0
        others = self._previous(index, np.concatenate([means, given], axis=1))
        product, square, _ = self._overlap(index, np.concatenate([given, means], axis=1), others)
        on_given, on_model = (product / (square + 1e-30)).reshape(-1, 2, 3).swapaxes(0, 1)
        trust = np.minimum(trust / (1 - np.minimum(on_given * on_model, MOST_OVERLAP)), 1)
        return trust, clipped(1 - trust * on_given, 0, 1)

    def track_records(self) -> TrackRecords:
        return [record.as_values() for record in self._records]

    def resume(self, records: TrackRecords) -> None:
        for record, values in zip(self._records, records, strict=False):
            record.resume(*values)


def untempered(members: tuple[np.ndarray, np.ndarray], given: Signals, horizon: int) -> Signals:
    """The members' average, at full strength."""
    mean, log_variance = (outputs.mean(axis=1) for outputs in members)
    means = given.means + mean[:, None] * np.sqrt(horizon / spans(horizon))
    return Signals(means, np.ones(means.shape), given.log_variance + log_variance)


class _Blend:
    def __init__(self, series: int, lags: Sequence[int] | np.ndarray, members: int, noise: float = 1) -> None:
        self.records = (
            _TrackRecord(series, [lags[0]] * members, MEMBER_MEMORY),
            _TrackRecord(series, list(lags), TRUST_MEMORY),
        )
        self._noise = noise  # the labels' variance

    def __call__(
        self,
        index: PanelIndex,
        members: np.ndarray,
        labels: np.ndarray,
        outcomes: np.ndarray,
        scales: np.ndarray | float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The blend that best explained the `labels`, and for each column of `outcomes` the trust in it."""
        product, square, _ = self.records[0](index, members, labels[:, None])
        likelihood = (product - square / 2) / self._noise
        weights = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
        blend = ((weights * members).sum(axis=1) / weights.sum(axis=1))[:, None] * scales

        product, square, variance = self.records[1](index, blend, outcomes)
        slope, t = product / (square + 1e-30), product / np.sqrt(variance + 1e-30)
        return blend, clipped(slope, LEAST_SLOPE, 1) / (1 + np.exp(2 * (EVEN_ODDS_T - np.maximum(t, -20))))


class _TrackRecord:
    """Running sums that compare each column of forecasts with its outcomes, pooled over all series.

    A row sees only strictly earlier times, because another market's bar of the same day may close later.
    """

    def __init__(self, series: int, lags: list[int], memory: int) -> None:
        self._forecasts, self._lags = PanelDelay(series, lags), np.array(lags)
        self._means = Smoother(np.full(3 * len(lags), memory))
        self._before = Delay(1, 3 * len(lags), fill=0)
        self._memory, self._seen = memory, 0

    def __call__(self, index: PanelIndex, forecasts: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """Sums of forecast × outcome, of forecast², and of the first's square, by time."""
        made = self._forecasts(index, forecasts)
        product = made * outcomes
        product, square = np.add.reduceat(
            np.where(np.isfinite(product), [product, made**2], 0), index.firsts, 1
        )
        means = self._before(self._means(np.concatenate([product, square, product**2], 1)))
        # Outcomes that overlap are not separate evidence.
        count = np.minimum(self._seen + np.arange(len(means)), self._memory)[:, None] / self._lags
        self._seen += len(means)
        return (means.reshape(len(means), 3, -1).swapaxes(0, 1) * count)[:, index.time_numbers]

    def as_values(self) -> tuple[int, list[float]]:
        return self._seen, self._means.mean.tolist()

    def resume(self, seen: int, means: list[float]) -> None:
        self._seen = seen
        self._means = Smoother(np.full(len(means), self._memory), means, seen)
        self._before(np.array([means]))
