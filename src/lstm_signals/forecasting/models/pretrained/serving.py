"""The pretrained networks on one series: each bar's vintage, and how far this series has borne it out."""

import numpy as np

from ...combining import SQUARES_VARIANCE, Signals
from ...features import Encoder
from ...features.base import Observed
from ...online import Delay, Smoother, clipped, side_by_side, zero_if_nan
from ...outcomes import lags, spans
from .tasks import FIRST_BAR, LARGEST_SQUARE, over_horizon, slopes_at
from .vintages import Vintages, years_of

MULTIPLES = np.array([0, 0.5, 1, 1.5])
PRIOR = np.array([*[[0.25, 0.05, 0.3, 0.4]] * 3, [0.02, 0.08, 0.6, 0.3]])
"""The chance beforehand that a series bears out each multiple of a vintage's record: for the three returns,
and for the variance, which shows its hand much sooner. A greater chance of none would spare an unlike market
sooner, and keep a stock waiting longer."""
_NOISE = np.array([1, 1, 1, SQUARES_VARIANCE])
MEMORY = 5000
HALF_LIFE_YEARS = 2
"""Edges in direction fade, so the record of a vintage that serves beyond its own year counts for less."""


class Pretrained:
    """Trust is the vintage's record, times the mean of `MULTIPLES` given this series' outcomes so far."""

    def __init__(self, vintages: Vintages | None, horizon: int) -> None:
        self._vintages, self._horizon, self._seen = vintages, horizon, 0
        if vintages:
            design, self._lags = vintages.design, np.append(lags(horizon), horizon)
            self._encode = Encoder(design.features, horizon)
            self._features = Delay(design.window - 1, len(design.features), fill=0)
            self._made, self._volatility = Delay(self._lags.max(), 4), Delay(horizon)
            self._record = Smoother(np.full(8, MEMORY))

    def __call__(self, new: Observed, outcomes: np.ndarray) -> Signals:
        if not self._vintages:
            return Signals(np.zeros(outcomes.shape), np.zeros(outcomes.shape), np.zeros(len(outcomes)))
        signals, prior = self._signals(self._vintages, new)
        made = self._made.by(prior * signals, self._lags)
        squares = np.minimum(
            (new.baseline.realised / self._volatility(new.baseline.volatility)) ** 2, LARGEST_SQUARE
        )
        weighted = made / self._lags  # outcomes that overlap are not separate evidence
        weighted[:, -1] /= 1 + made[:, -1]  # and a large variance is measured with more noise
        product = weighted * np.column_stack([outcomes, squares - 1])
        terms = np.where(np.isfinite(product), [product, weighted * made], 0)
        counts = np.minimum(self._seen + 1 + np.arange(len(made)), MEMORY)[:, None]
        sums = self._record(np.concatenate(terms, axis=1)) * counts
        self._seen += len(made)
        product, square = (sums.reshape(-1, 2, 4) / _NOISE).swapaxes(0, 1)[..., None]
        likelihood = MULTIPLES * (product - MULTIPLES * square / 2)
        chances = PRIOR * np.exp(likelihood - likelihood.max(axis=2, keepdims=True))
        trust = np.minimum(prior * (chances * MULTIPLES).sum(axis=2) / chances.sum(axis=2), 1)
        return Signals(signals[:, :-1], trust[:, :-1], np.log1p(trust[:, -1] * signals[:, -1]))

    def _signals(self, vintages: Vintages, new: Observed) -> tuple[np.ndarray, np.ndarray]:
        """The three standardised returns and the excess variance, and the prior trust in each."""
        features = self._features.joined(self._encode(new))
        served = vintages.years_serving(new.times)
        served[: max(0, FIRST_BAR - self._seen)] = np.nan
        signals, prior = np.zeros((2, len(served), 4))
        for year in set(served[served > 0].astype(int).tolist()):
            first, last = np.flatnonzero(served == year)[[0, -1]]
            own = slice(first, last + 1)
            outputs = vintages.outputs(year, features[first : last + vintages.design.window])
            signals[own] = over_horizon(outputs, self._horizon, np.isfinite(new.moves.to_open[own]))
            prior[own] = slopes_at(vintages.manifest.vintages[year].slopes, self._horizon)
        prior[:, :-1] *= 0.5 ** (zero_if_nan(years_of(new.times) - served)[:, None] / HALF_LIFE_YEARS)

        ratio = new.next_bar.volatility / new.baseline.volatility
        returns = signals[:, :-1] * ratio[:, None] * np.sqrt(self._horizon / spans(self._horizon))
        excess = clipped(np.where(served > 0, signals[:, -1] * ratio**2 - 1, 0), -0.95, 20)
        return side_by_side(*returns.T, excess), prior
