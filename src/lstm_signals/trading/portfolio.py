"""The ranking rule as a Backtrader strategy."""

import math
from typing import Any

import numpy as np

from .accounts import signal_lines
from .allocation import PortfolioRule
from .feed import quote_of
from .liquidity import Liquidity
from .market import Membership
from .strategy import WEIGHED_COSTS, build_indicators
from .weight_strategy import WeightStrategy

_RULE_SETTINGS = ("top", "most_traded", "allow_short", "portfolio_band")


class LSTMPortfolio(WeightStrategy):
    """Holds the feeds with the best forecasts, and with `allow_short` sells the worst short.

    Takes the settings of the forecasts and of the rule as keywords, such as `top`. Use it with `make_broker`,
    and leave `fill` at `open`.
    """

    params = tuple((name, None) for name in _RULE_SETTINGS)
    portfolio = True

    def __init__(self, **arguments: Any) -> None:
        feeds, applied = [[data] for data in self.datas], {*_RULE_SETTINGS, *WEIGHED_COSTS}
        self.lstms, self.settings, costs = build_indicators(self, feeds, arguments | {"wait": False}, applied)
        self._rule = PortfolioRule(self.settings, costs, len(feeds))
        self._membership = Membership(self.settings, len(feeds))
        self._liquidity = [Liquidity(data) for data in self.datas]
        self._names = signal_lines(self.settings)

    def next(self) -> None:
        due, rows = self.arrivals(), np.full((len(self.datas), 6), np.nan)
        for place in due:
            data, liquidity = self.datas[place], self._liquidity[place]
            liquidity.update()
            signal = (getattr(self.lstms[place].lines, name)[0] for name in self._names)
            rows[place] = *signal, quote_of(data), liquidity.half_spread(), data.close[0] * data.volume[0]
        *known, money = rows.T
        members = self._membership.step(self.datetime[0], np.isfinite(known[0]), money)
        # A feed with no forecast yet gets no order, or a position that the account came with would be sold.
        self.hold(self._rule.step(members, *known).tolist(), [p for p in due if math.isfinite(known[0][p])])

    prenext = next  # or nothing would be traded until the last listing
