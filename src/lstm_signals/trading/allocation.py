"""The ranking rule: from many tickers' forecasts to shares of one account. Nothing here knows a broker."""

import math

import numpy as np

from ..forecasting.forecasts import HOLDING_BARS
from ..settings import Settings
from .costs import Costs

SHARE_HELD, FEWEST_HELD = 0.2, 5
HOLDING_WEIGHT = 0.5
"""Of `holding_return` beside the next bar's forecast: a slot is often given up before five bars have gone."""
PRIOR_PRECISION = 25
"""Of the record's slopes, which are then near 0 until the forecasts have varied enough to measure them."""
RECORD_BARS = 750
"""The memory of the ranking's record. A longer one is surer, and slower to see that an edge has gone."""
LUCK, PROOF = 1.5, 3.0
"""The t-statistics of that record at which the portfolio starts to lean on the ranking, and does so fully."""


class PortfolioRule:
    """The top tickers by expected return over volatility, each in inverse proportion to that volatility.

    A ticker gives up its slot only to one whose lead would pay for the sale and the purchase. Unless `top` is
    given, the rule leans from equal weight toward those slots only as far as its ranking's record has earned.
    With `allow_short` it leans from cash, since equal weight is a bet on the market that it means to avoid.
    """

    def __init__(self, settings: Settings, costs: Costs, tickers: int) -> None:
        self._settings, self._costs = settings, costs
        self._latest = np.full((4, tickers), np.nan)
        self._sides, self._record = np.zeros(tickers), _RankingRecord(tickers)

    def step(
        self,
        members: np.ndarray,
        expected: np.ndarray,
        holding: np.ndarray,
        volatility: np.ndarray,
        quotes: np.ndarray,
        spreads: np.ndarray,
    ) -> np.ndarray:
        """The weights to hold after one date's closes. A ticker with no bar then has NaN for its forecasts.

        `quotes` are the prices at which that date's orders filled.
        """
        settings, due, places = self._settings, np.isfinite(expected), np.flatnonzero(members)
        sides, count = (1, -1) if settings.allow_short else (1,), len(places)
        usual = max(round(SHARE_HELD * count), min(FEWEST_HELD, count - 1), 1)
        before = self._sides[places]
        self._sides = np.zeros(len(due))
        weights = np.zeros(len(due))
        if not (slots := min(settings.top or usual, count // len(sides))):
            return weights

        costs = self._costs.per_side(quotes, spreads, settings.cash / slots)
        np.copyto(self._latest, [expected, holding, volatility, costs], where=due)
        known = self._latest[:, places]
        # Less the median, or the drift that all share would rank the calmest first.
        ranked = np.sort(known[:2])
        leads = known[:2] - (ranked[:, [count // 2]] + ranked[:, [(count - 1) // 2]]) / 2
        risk, cost = known[2:]
        gain = leads[0] + HOLDING_WEIGHT * self._record.holding_trust * leads[1]
        for side in sides:
            score = (side * gain + np.where(before == side, cost, -cost)) / risk
            score[self._sides[places] != 0] = -np.inf
            chosen = np.argsort(-score, kind="stable")[:slots]
            self._sides[places[chosen]] = side
            weights[places[chosen]] = side * _capped(1 / risk[chosen]) / len(sides)

        scores = np.full((3, len(due)), np.nan)
        bounces = spreads[places] > 0  # between bid and ask, which is no record
        scores[:, places] = np.where(bounces, np.nan, [*leads, gain] / risk)
        self._record.step(due, scores, volatility, quotes)
        lean = 1 if settings.top else self._record.lean
        return lean * weights + (0 if settings.allow_short else (1 - lean) * members / count)


class _RankingRecord:
    """How the forecasts have fared against the returns that their orders would have earned, fill to fill.

    Attributes
    ----------
    lean
        From 0 to 1, by the t-statistic of the ranking.
    holding_trust
        From 0 to 1: how much of `holding_return` has come true, beyond what the next bar's forecast said.
    """

    def __init__(self, tickers: int) -> None:
        self._state, self._products = np.full((8, tickers), np.nan), np.zeros((3, 3))
        self._sum = self._squares = self.lean = self.holding_trust = 0.0

    def step(self, due: np.ndarray, scores: np.ndarray, volatility: np.ndarray, quotes: np.ndarray) -> None:
        """`scores` has a row for each of the two forecasts over the volatility, and one for their blend."""
        held = self._state[:3]
        decided = self._state[3:6]
        (risk, earlier_quotes) = self._state[6:]
        outcomes = np.log(quotes / earlier_quotes) / risk
        if (count := (known := np.isfinite(outcomes + held[2])).sum()) > 1:
            rows, decay = np.vstack([held[:2, known], outcomes[known]]), 1 - 1 / RECORD_BARS
            rows = (rows - rows.mean(axis=1, keepdims=True)).clip(-3, 3)
            self._products = decay * self._products + np.einsum("it,jt->ij", rows, rows)
            gain = (held[2, known].argsort().argsort() - (count - 1) / 2) @ rows[2] / count**2
            self._sum = decay * self._sum + gain
            self._squares = decay**2 * self._squares + gain**2
        np.copyto(self._state, np.vstack([decided, scores, volatility, quotes]), where=due)

        slopes = np.linalg.solve(self._products[:2, :2] + PRIOR_PRECISION * np.eye(2), self._products[:2, 2])
        self.holding_trust = min(1, max(0, HOLDING_BARS * slopes[1]))
        t = self._sum / math.sqrt(self._squares) if self._squares else 0
        proven = min(1, max(0, (t - LUCK) / (PROOF - LUCK)))
        if abs(proven - self.lean) > 0.25 or proven in (0, 1):  # each change is paid for in every ticker
            self.lean = proven


def _capped(sizes: np.ndarray) -> np.ndarray:
    """Shares in proportion to `sizes`, but none above a tenth, or 1.5 equal shares if that is more."""
    cap, weights = max(0.1, 1.5 / len(sizes)), sizes / sizes.sum()
    while weights.max() > cap:
        full = weights >= cap
        weights = np.where(full, cap, weights * (1 - cap * full.sum()) / weights[~full].sum())
    return weights
