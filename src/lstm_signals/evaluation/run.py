"""Everything that happened in one backtest, of one ticker or many, before it is scored."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import pandas as pd

from ..errors import InputError
from ..forecasting.baseline.averages import baseline_forecasts
from ..forecasting.forecasts import Forecasts
from ..settings import Settings
from ..trading.accounts import Models, account_keys
from ..trading.ledger import Ledger
from ..trading.market import Market
from .significance import LEVEL
from .wording import label, legible

CUSTOM, CUSTOM_MODEL, BENCHMARK = "custom", "custom_lstm", "benchmark"


@dataclass(frozen=True, kw_only=True)
class Run:
    """Bars, forecasts and accounts. A ticker's frames are indexed like its bars.

    Attributes
    ----------
    models
        Each model's forecasts, by ticker: `lstm`, the user's forecasters, and `custom_lstm` if the user's
        strategy built an indicator of its own. That one alone has no account.
    outside
        For one ticker: the forecast closes that the user gave, a column per model.
    ledgers
        The `accounts`; `custom`, if the user gave a strategy; and `benchmark`. All share dates and costs.
    labels
        What each of those is called.
    screen
        For a portfolio: a row per ticker, with those that failed.
    """

    market: Market
    models: Models
    outside: pd.DataFrame = field(default_factory=pd.DataFrame)
    ledgers: dict[str, Ledger]
    labels: dict[str, str]
    screen: pd.DataFrame | None = None

    @property
    def settings(self) -> Settings:
        return self.market.settings

    @property
    def portfolio(self) -> bool:
        return self.market.portfolio

    @property
    def held(self) -> str:
        """The account that the others are measured against: `buy_and_hold`, or `equal_weight`."""
        return account_keys(self.portfolio)[-1]

    def label(self, key: str) -> str:
        """What an account or a model is called."""
        return legible(self.labels.get(key) or label(key))

    @cached_property
    def importance(self) -> pd.DataFrame | None:
        """With extra inputs, a row each: its mean `gain` over the tickers, its highest `t`, and whether
        it `matters`, with Bonferroni's correction for the tickers and inputs tried."""
        frames = [one.importance for one in self.models["lstm"].values() if one.importance is not None]
        if not frames:
            return None
        table = (rows := pd.concat(frames)).groupby(level=0, sort=False).agg({"gain": "mean", "t": "max"})
        return table.assign(matters=table["t"] > NormalDist().inv_cdf(1 - LEVEL / len(rows)))

    @property
    def bars(self) -> pd.DataFrame:
        """Of the only ticker, as are the properties below."""
        (bars,) = self.market.pool.values()
        return bars

    @property
    def forecasts(self) -> Forecasts:
        (forecasts,) = self.models["lstm"].values()
        return forecasts

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """Forecast closes: `naive`, `drift`, `sma` and `ema`."""
        drift = self.forecasts.no_network["expected_return"]
        return baseline_forecasts(self.bars["close"], drift, self.settings)

    @cached_property
    def other_closes(self) -> pd.DataFrame:
        """The forecast closes of the user's forecasters and `outside` models."""
        (name,) = self.market.pool
        keys = [key for key in self.models if key not in ("lstm", CUSTOM_MODEL)]
        closes = {key: self.models[key][name].lines["forecast"] for key in keys}
        return pd.DataFrame(closes | dict(self.outside.items()), self.bars.index)

    @cached_property
    def first_scored(self) -> int:
        """The place of the first bar whose forecast is scored. The last is `horizon` before the end."""
        return first_scored(self.other_closes.assign(lstm=self.forecasts.lines["forecast"]), self.settings)


def first_scored(models: pd.DataFrame, settings: Settings) -> int:
    """The place of the first row in which every model has a forecast of a close from `test_start` on."""
    ready = models.notna().all(axis=1).to_numpy()
    tested = models.index.searchsorted(pd.Timestamp(settings.test_start)) if settings.test_start else 0
    first = int(max(ready.argmax() if ready.any() else len(ready), tested - settings.horizon))
    if (count := len(models) - settings.horizon - first) < 1:
        raise InputError(
            f"There are {len(models)} bars, which is {1 - count} too few to score a forecast. "
            "Use a longer history, a lower --warm-up, or an earlier --holdout."
        )
    return first
