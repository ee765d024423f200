"""The timing rule as a Backtrader strategy, and as a signal."""

import copy
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import backtrader as bt

from ..settings import Settings
from ..settings.scopes import refuse_unused
from .accounts import signal_lines
from .broker import Broker
from .costs import COST_SETTINGS, Costs
from .indicator import APPLIED, LSTMForecast
from .liquidity import Liquidity
from .live import can_trade
from .rule import PositionRule
from .weight_strategy import WeightStrategy

_RULE_SETTINGS = ("allow_short", "holding_bars", "target_volatility", "rebalance_band")
WEIGHED_COSTS = COST_SETTINGS - {"cash_rate", "borrow_rate"}


def build_indicators(
    owner: Any, datas: Iterable[Sequence[Any]], arguments: dict[str, Any], applied: Collection[str]
) -> tuple[list[LSTMForecast], Settings, Costs]:
    """An indicator for each list of `datas`; the settings, with the `applied` ones; and the costs to weigh.

    Those are the broker's if it is ours, unless the settings name any.
    """
    arguments = arguments | {
        name: value for name, value in owner.p._getkwargs().items() if name in applied and value is not None
    }
    refuse_unused(arguments, {*APPLIED, *applied}, type(owner).__name__)
    own = {name: arguments.pop(name) for name in list(arguments) if name in applied}
    lstms = [LSTMForecast(*some, **arguments) for some in datas]
    settings = lstms[0].settings.replace(**own)
    broker = lstms[0].feed.getenvironment().broker
    if isinstance(broker, Broker):
        named = settings.model_fields_set
        terms = vars(broker.p.costs) | {"cash": broker.p.cash, "fill": "close" if broker.p.coc else "open"}
        settings = settings.replace(**{name: value for name, value in terms.items() if name not in named})
    return lstms, settings, Costs.of(settings)


class LSTMStrategy(WeightStrategy):
    """Trades `LSTMForecast` on the first feed: long or flat, never levered, smaller when volatility is high.

    Takes the settings of the forecasts and of the rule, and any parameter of `LSTMForecast`, as keywords. It
    weighs forecasts against the costs of `make_broker`. With another broker, give it the costs as keywords.

    Attributes
    ----------
    lstm
        The indicator.
    weight
        The share of equity decided on at the latest close.
    """

    params = tuple((name, None) for name in _RULE_SETTINGS)

    def __init__(self, **arguments: Any) -> None:
        applied = {*_RULE_SETTINGS, *WEIGHED_COSTS}
        (self.lstm,), self.settings, costs = build_indicators(self, [[self.data]], arguments, applied)
        self._weights, self.weight = _BarRule(self.lstm, self.settings, costs), 0.0

    def prenext(self) -> None:
        self.weight = self._weights()

    def next(self) -> None:
        self.weight = self._weights()
        self.hold([self.weight if math.isfinite(self.lstm.forecast[0]) else math.nan], self.arrivals())


class LSTMSignal(bt.Indicator):
    """For `cerebro.add_signal`: above zero when `LSTMStrategy` would be long, below when it would be out.

    Takes the keywords of `LSTMStrategy`. With `allow_short`, it is zero when flat and below zero when short.
    """

    lines: Any = ("signal",)

    def __init__(self, *datas: Any, **arguments: Any) -> None:
        applied = {*_RULE_SETTINGS, *WEIGHED_COSTS} - {"lot"}
        (self.lstm,), self.settings, costs = build_indicators(self, [self.datas], arguments, applied)
        self._weights = _BarRule(self.lstm, self.settings, costs)

    def next(self) -> None:
        weight = self._weights()
        if math.isfinite(self.lstm.forecast[0]) and can_trade(self.lstm.feed):
            self.lines.signal[0] = weight if weight or self.settings.allow_short else -1

    prenext = next


class _BarRule:
    """The timing rule, stepped once per bar however many ticks the bar has."""

    def __init__(self, lstm: LSTMForecast, settings: Settings, costs: Costs) -> None:
        self._lstm, self._costs, self._cash, self._length = lstm, costs, settings.cash, 0
        self._lines = [getattr(lstm.lines, name) for name in signal_lines(settings)]
        self._liquidity = Liquidity(lstm.feed)
        self._before = self._rule = PositionRule(settings)

    def __call__(self) -> float:
        lstm = self._lstm
        if not len(lstm) or lstm.repeated:
            return self._rule.weight
        if len(lstm) > self._length:
            self._before, self._length = self._rule, len(lstm)
        self._rule = copy.copy(self._before)
        self._liquidity.update()
        cost = self._costs.per_side(lstm.data[0], self._liquidity.half_spread(), self._cash)
        expected, holding, volatility = (line[0] for line in self._lines)
        return self._rule.step(expected, holding, volatility, float(cost))
