"""Running one account on a market's dates and costs, and above all a user's strategy in Backtrader."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from ..errors import InputError
from ..forecasting.forecasts import LINES, Forecasts
from .accounts import accounts, open_market
from .broker import Broker, market_broker
from .feed import Precomputed, feed_with_columns
from .indicator import LSTMForecast
from .ledger import Ledger
from .market import Market, Pool
from .replay import replay
from .user_strategy import UserStrategy


def run_account(
    pool: Pool,
    forecasts: Mapping[str, Forecasts],
    portfolio: bool,
    custom: UserStrategy | None = None,
    key: str = "lstm",
) -> Ledger:
    """One account of the backtest of these forecasts: the user's strategy, or else `key`, replayed."""
    market = open_market(pool, {"lstm": forecasts}, portfolio)
    if custom:
        return trade(market, custom, forecasts)
    account = accounts(market, {"lstm": forecasts})[key]
    return replay(market, account.weights(), account.band)


class Traded(Ledger):
    """The account of a user's strategy.

    Attributes
    ----------
    sized
        Whether it gave an order no size, so that the order was sized from the account.
    own_forecasts
        By ticker, those of an `LSTMForecast` that it built with other settings or inputs than the run's.
    """

    sized: bool
    own_forecasts: dict[str, Forecasts]


def trade(
    market: Market, strategy: UserStrategy, forecasts: Mapping[str, Forecasts], bar_by_bar: bool = False
) -> Traded:
    """Run `strategy` with a named feed per ticker. Its first `next` is at the close dated `market.opens`."""
    cerebro = bt.Cerebro(stdstats=False, preload=not bar_by_bar)
    sizer = _AccountSizer(tickers=len(market.pool))
    cerebro.broker = market_broker(market)
    starts = [int(bars.index.searchsorted(market.opens, side="right")) for bars in market.pool.values()]
    forecasts = {name: forecasts[name] for name in market.pool}
    for name, own in forecasts.items():
        feed = feed_with_columns(market.pool[name], name, Precomputed(own.settings, own.lines.to_numpy()))
        cerebro.adddata(feed).liquidity = market.liquidity(name, len(own.lines))
    broker, terms = cerebro.broker, _terms(cerebro)

    def refuse_other_terms() -> None:
        if changed := [flags for flags, value in _terms(cerebro).items() if value != terms[flags]]:
            raise InputError(
                f"{strategy.kind.__name__} changes the broker's terms, but every account must have the same. "
                f"Take that out of it, and use {changed[0]}."
            )

    class Started(strategy.kind):  # type: ignore[name-defined]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self.setsizer(sizer)
            super().__init__(*args, **kwargs)

        def _periodset(self) -> None:
            super()._periodset()
            self._minperiods[: len(starts)] = map(max, self._minperiods, starts)

        def _start(self) -> None:
            super()._start()
            refuse_other_terms()

    Started.__name__ = strategy.kind.__name__
    with strategy.errors():
        getattr(strategy.kind, "add_feeds", lambda cerebro: None)(cerebro)
        cerebro.addstrategy(Started, **strategy.parameters)
        ran = cerebro.run()[0]
    refuse_other_terms()
    if others := {order[1] for order in broker.books.orders} - set(market.pool):
        raise InputError(
            f"{strategy.kind.__name__} orders on the feed {min(others)!r}, which it added. Such a feed is "
            "for reading; to trade it, give it as a further ticker, with --pooled."
        )
    ledger = Traded(market, broker.books)
    if abs(ledger.balance - broker.getcash()) > 1e-6 * max(ledger.cash, abs(broker.getvalue())):
        raise InputError(
            f"{strategy.kind.__name__} changes its own cash. Take that out of it, and use --cash."
        )
    ledger.sized, ledger.own_forecasts = sizer.used, dict(_own_forecasts(ran, cerebro.datas, forecasts))
    return ledger


def _terms(cerebro: bt.Cerebro) -> dict[str, Any]:
    """What a strategy may not change, by the flags that set it."""
    broker: Broker = cerebro.broker
    given = broker.p._getkwargs()
    return {
        "make_broker in a Cerebro of your own": id(broker),
        "--cash": given["cash"],
        "--commission-bps, --fee-per-order, --fee-per-share or --borrow-rate": [
            (id(terms), terms.p._getkwargs()) for terms in broker.comminfo.values()
        ],
        "--slippage-bps": [value for name, value in given.items() if name.startswith("slip_")],
        "--fill": (given["coc"], given["coo"], cerebro.p.cheat_on_open),
    }


class _AccountSizer(bt.sizers.FixedSize):
    """For orders with no size, in place of Backtrader's one share: close, or else take the ticker's share."""

    params = (("stake", None), ("tickers", 1))
    used = False

    def _getsizing(self, comminfo: Any, cash: float, data: Any, isbuy: bool) -> float:
        if self.p.stake is not None:
            return super()._getsizing(comminfo, cash, data, isbuy)
        self.used = True
        if held := self.broker.getposition(data).size:
            return abs(held) if (held < 0) == isbuy else 0
        share = self.broker.getvalue() / self.p.tickers
        return comminfo.getsize(data.close[0], max(0, min(share, cash) if isbuy else share))


def _own_forecasts(
    owner: Any, feeds: list[Any], forecasts: Mapping[str, Forecasts]
) -> Iterator[tuple[str, Forecasts]]:
    """For each ticker, the last indicator on its closes that did not say what the run's forecasts say."""
    for indicator in getattr(owner, "_lineiterators", {}).get(bt.LineIterator.IndType, ()):
        if not isinstance(indicator, LSTMForecast):
            yield from _own_forecasts(indicator, feeds, forecasts)
            continue
        for feed, (name, run) in zip(feeds, forecasts.items(), strict=False):
            if indicator.data is feed or indicator.data.lines[0] is feed.lines.close:
                values = np.column_stack([line.array[: len(run.lines)] for line in indicator.lines])
                lines = pd.DataFrame(values, run.lines.index[: len(values)], LINES).reindex(run.lines.index)
                if lines["forecast"].count() and not np.allclose(lines, run.lines, 1e-6, 1e-9, True):
                    bars = indicator.settings.horizon / run.settings.horizon
                    scales = [math.sqrt(bars) if line == "volatility" else bars for line in run.no_network]
                    baseline = run.no_network * scales
                    settings = run.settings.replace(horizon=indicator.settings.horizon)
                    yield name, replace(run, lines=lines, no_network=baseline, settings=settings)
