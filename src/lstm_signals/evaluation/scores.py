"""Every score of one run. Each is computed when it is first asked for."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..forecasting.forecasts import Forecasts
from ..trading.accounts import signal_lines
from .accuracy import forecast_scores, span_scores
from .performance import periods_per_year, strategy_scores, yearly_returns
from .ranking import Ranking, outcomes, rank_forecasts
from .run import CUSTOM_MODEL, Run
from .skill import Skill, measure_skill, skill_by_year
from .volatility import volatility_forecasts, volatility_scores


class Scores:
    """Tables with a row per model or account.

    `ranking` is for a portfolio, and all from `closes` on are for one ticker.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._horizon = run, run.settings.horizon

    @cached_property
    def periods_per_year(self) -> int:
        market = self._run.market
        return periods_per_year(market.scored.insert(0, market.opens), market.settings.interval)

    @cached_property
    def strategies(self) -> pd.DataFrame:
        return strategy_scores(self._run.ledgers, self.periods_per_year, self._run.held)

    @cached_property
    def yearly_returns(self) -> pd.DataFrame:
        """A row per calendar year, and a column per account."""
        return yearly_returns(self._run.ledgers)

    @cached_property
    def yearly_skill(self) -> pd.DataFrame:
        """The LSTM's, with a row for each year in which its forecasts were made."""
        if not self._run.portfolio:
            return skill_by_year(self._run.bars["close"], self._expected("lstm")[0], self._horizon)
        daily = pd.DataFrame({"close": self.ranking.daily["lstm"], "open": self.ranking.from_open["lstm"]})
        years = daily.groupby(pd.DatetimeIndex(daily.index).year.rename("year"))
        return years.agg(n=("close", "count"), rank_correlation=("close", "mean"), from_open=("open", "mean"))

    @cached_property
    def ranking(self) -> Ranking:
        run, market = self._run, self._run.market

        def panel(model: str, table: str, line: str) -> pd.DataFrame:
            values = market.panel(getattr(run.models[model][name], table)[line] for name in market.pool)
            return market.frame(np.where(market.members, values, np.nan)).loc[market.opens :]

        from_fill = signal_lines(market.settings)[0]
        models = {
            key: (panel(key, "lines", "expected_return"), panel(key, "lines", from_fill))
            for key in run.models
        }
        raw, drift = panel("lstm", "lines", "raw_return"), panel("lstm", "no_network", "expected_return")
        models |= {"lstm_raw": (raw, raw), "no_network": (drift, panel("lstm", "no_network", from_fill))}
        horizons = dict.fromkeys(models, self._horizon) | {key: self.horizon(key) for key in run.models}
        actual = {horizon: outcomes(market.pool, horizon) for horizon in set(horizons.values())}
        return rank_forecasts(models, actual, horizons, market.frame(market.spreads > 0))

    def horizon(self, model: str) -> int:
        """The run's, unless the model is that of the user's strategy."""
        own = self._run.models.get(model)
        return next(iter(own.values())).settings.horizon if own else self._horizon

    @cached_property
    def closes(self) -> pd.DataFrame:
        """A column per model, and a row per scored forecast, dated by the bar it was made on."""
        run, lines = self._run, self._run.forecasts.lines
        ours = {"lstm": lines["forecast"], "lstm_raw": run.bars["close"] * np.exp(lines["raw_return"])}
        closes = pd.concat([pd.DataFrame(ours), run.other_closes, run.baselines], axis=1, sort=False)
        return closes.iloc[run.first_scored : -self._horizon]

    @cached_property
    def volatilities(self) -> pd.DataFrame:
        run = self._run
        return volatility_forecasts(run.bars["close"], self._own_tables).loc[self.closes.index]

    @cached_property
    def forecast(self) -> pd.DataFrame:
        close = self._run.bars["close"]
        scores = forecast_scores(self.closes, close, self._horizon)
        if CUSTOM_MODEL not in self._run.models:
            return scores
        own = (close * np.exp(self._expected(CUSTOM_MODEL)[0])).dropna().to_frame(CUSTOM_MODEL)
        return pd.concat([scores, forecast_scores(own, close, self.horizon(CUSTOM_MODEL))])

    @cached_property
    def volatility(self) -> pd.DataFrame:
        return volatility_scores(self.volatilities, self._run.bars["close"], self._own_tables)

    @cached_property
    def spans(self) -> pd.DataFrame | None:
        """For a single fit: the train, validation and test spans, scored apart."""
        forecasts = self._run.forecasts
        if (spans := forecasts.spans) is None:
            return None
        # A forecast that ends in the test span may have been made before the fit.
        spans = spans.where((spans["span"] != "test") | forecasts.lines["forecast"].notna(), axis=0)
        return span_scores(spans, self._run.bars["close"], self._horizon)

    @cached_property
    def skills(self) -> dict[str, Skill]:
        """For `lstm`, `lstm_raw` and each of the user's models."""
        return {
            key: self.skill(key)
            for key in dict.fromkeys(("lstm", "lstm_raw", *self._run.models, *self._run.external))
        }

    def skill(self, model: str, since: pd.Timestamp | None = None) -> Skill:
        (expected, drift), run = self._expected(model), self._run
        spreads = pd.Series(run.market.spreads[:, 0], run.bars.index)
        return measure_skill(run.bars, expected.loc[since:], drift, self.horizon(model), spreads)

    @property
    def _own_tables(self) -> dict[str, Forecasts]:
        """The only ticker's forecasts, by each model that has an account."""
        (name,) = self._run.market.pool
        return {key: model[name] for key, model in self._run.models.items() if key != CUSTOM_MODEL}

    def _expected(self, model: str) -> tuple[pd.Series, pd.Series]:
        """The model's scored forecasts as log returns, and the drift over the same horizon."""
        run = self._run
        if model != CUSTOM_MODEL:
            expected = np.log(self.closes[model] / run.bars["close"]).dropna()
            return expected, run.forecasts.no_network["expected_return"]
        (own,) = run.models[model].values()
        scored = own.lines["expected_return"].iloc[run.first_scored : -own.settings.horizon]
        return scored.dropna(), own.no_network["expected_return"]
