"""Everything that happened in one backtest, of one ticker or many, before it is scored."""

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
from ..wording import legible
from .significance import LEVEL

CUSTOM, CUSTOM_MODEL, BENCHMARK = "custom", "custom_lstm", "benchmark"

LABELS = {
    "lstm": "LSTM",
    "lstm_raw": "LSTM at full trust",
    "raw_sign": "LSTM direction only",
    CUSTOM_MODEL: "Your strategy's LSTM",
    "no_network": "Without the LSTM",
    "naive": "Last close",
    "drift": "Long-run average",
    "sma": "SMA",
    "ema": "EMA",
    "garch": "GJR-GARCH",
    "ewma": "EWMA",
    "sma_cross": "SMA crossover",
    "ema_cross": "EMA crossover",
    "buy_and_hold": "Buy-and-hold",
    "equal_weight": "Equal weight",
}
"""Of our own models and accounts. The user's keep their names."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """Bars, forecasts and accounts. A ticker's frames are indexed like its bars.

    Attributes
    ----------
    models
        Each model's forecasts, by ticker: `lstm`, the user's forecasters, and `custom_lstm` if the user's
        strategy built an indicator of its own. That one alone has no account.
    external
        For one ticker: the forecast closes that the user gave, a column per model.
    ledgers
        The `accounts`; `custom`, if the user gave a strategy; and `benchmark`. All share dates and costs.
    labels
        The names of the last two.
    screen
        For a portfolio: a row per ticker, with those that failed.
    """

    market: Market
    models: Models
    external: pd.DataFrame = field(default_factory=pd.DataFrame)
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
        return legible(self.labels.get(key) or LABELS.get(key, key))

    @property
    def subjects(self) -> dict[str, str]:
        """How a sentence begins that is about the LSTM's account, or about that of the user's strategy."""
        own = {CUSTOM: f"Your strategy {self.label(CUSTOM)}"} if CUSTOM in self.ledgers else {}
        return {"lstm": "The portfolio" if self.portfolio else "The strategy", **own}

    @property
    def failures(self) -> dict[str, str]:
        """Why each ticker that failed did."""
        return {} if self.screen is None else self.screen["error"].dropna().to_dict()

    @property
    def has_opens(self) -> bool:
        return any(bars["open"].notna().any() for bars in self.market.pool.values())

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
        """The forecast closes of the user's forecasters and `external` models."""
        (name,) = self.market.pool
        keys = [key for key in self.models if key not in ("lstm", CUSTOM_MODEL)]
        closes = {key: self.models[key][name].lines["forecast"] for key in keys}
        return pd.DataFrame(closes | dict(self.external.items()), self.bars.index)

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
