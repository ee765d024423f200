"""The ranking rule: from many tickers' forecasts to shares of one account. Nothing here knows a broker."""

from __future__ import annotations

import math

import numpy as np

from ..settings import Settings
from .costs import Costs

FEWEST_HELD = 5
ENTER, LEAVE = 0.1, 0.6
RECORD_BARS = 750
LUCK, PROOF = 1.5, 3.0


class PortfolioRule:
    """The top tickers by expected return over volatility, each in inverse proportion to that volatility."""

    def __init__(self, settings: Settings, costs: Costs, tickers: int) -> None:
        self._settings, self._costs = settings, costs
        self._expected, self._volatility, self._cost = np.full((3, tickers), np.nan)
        self._sides, self._record = np.zeros(tickers), _Record(tickers)

    def step(
        self,
        members: np.ndarray,
        expected: np.ndarray,
        volatility: np.ndarray,
        quotes: np.ndarray,
        spreads: np.ndarray,
    ) -> np.ndarray:
        """The weights to hold after one date's closes. A ticker with no bar then has NaN for `expected`."""
        settings, due, count = self._settings, np.isfinite(expected), int(members.sum())
        sides = (1, -1) if settings.allow_short else (1,)
        slots = min(
            settings.top or max(min(FEWEST_HELD, count - 1), round(ENTER * count), 1), count // len(sides)
        )
        cost = self._costs.per_side(quotes, spreads, settings.cash / max(1, slots))
        for known, new in ((self._expected, expected), (self._volatility, volatility), (self._cost, cost)):
            np.copyto(known, new, where=due)
        lean = self._record.step(due, members, expected / volatility, volatility, quotes)
        before, self._sides, weights = self._sides, np.zeros(len(due)), np.zeros(len(due))
        places = np.flatnonzero(members)
        for side in sides if slots else ():
            held = before[places] == side
            score = (
                side * self._expected[places] + np.where(held, 1, -1) * self._cost[places]
            ) / self._volatility[places]
            score[self._sides[places] != 0] = -np.inf
            chosen = places[np.argsort(-score, kind="stable")[:slots]]
            self._sides[chosen] = side
            weights[chosen] = side * _capped(1 / self._volatility[chosen]) / len(sides)
        if settings.top:
            return weights
        return lean * weights + (0 if settings.allow_short else (1 - lean) * members / max(1, count))


class _Record:
    def __init__(self, tickers: int) -> None:
        self._decided, self._held, self._risk, self._quotes = np.full((4, tickers), np.nan)
        self._sum = self._squares = self._lean = 0.0

    def step(
        self,
        due: np.ndarray,
        members: np.ndarray,
        scores: np.ndarray,
        volatility: np.ndarray,
        quotes: np.ndarray,
    ) -> float:
        outcomes = np.log(quotes / self._quotes) / self._risk
        if (known := np.isfinite(outcomes + self._held)).sum() > 1:
            ranks = self._held[known].argsort().argsort() - (known.sum() - 1) / 2
            gain = ranks @ outcomes[known].clip(-3, 3) / known.sum() ** 2
            decay = 1 - 1 / RECORD_BARS
            self._sum, self._squares = decay * self._sum + gain, decay**2 * self._squares + gain**2
        t = self._sum / math.sqrt(self._squares) if self._squares else 0
        earned = min(1, max(0, (t - LUCK) / (PROOF - LUCK)))
        if abs(earned - self._lean) > 0.25 or earned in (0, 1):
            self._lean = earned
        for old, new in (
            (self._held, self._decided),
            (self._decided, np.where(members, scores, np.nan)),
            (self._risk, volatility),
            (self._quotes, quotes),
        ):
            np.copyto(old, new, where=due)
        return self._lean


def _capped(sizes: np.ndarray) -> np.ndarray:
    """Shares in proportion to `sizes`, but none above a tenth, or 1.5 equal shares if that is more."""
    cap, weights = max(0.1, 1.5 / len(sizes)), sizes / sizes.sum()
    while weights.max() > cap:
        full = weights >= cap
        weights = np.where(full, cap, weights * (1 - cap * full.sum()) / weights[~full].sum())
    return weights
