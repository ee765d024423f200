"""Every score of one run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .accuracy import forecast_scores, span_scores
from .performance import periods_per_year, strategy_scores
from .run import Run
from .skill import Skill, measure_skill
from .volatility import volatility_forecasts, volatility_scores


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The score tables, with a row per model or strategy, and the forecasts that they judge.

    Attributes
    ----------
    closes, volatilities
        A column per model, and a row per scored forecast, dated by the bar it was made on.
    spans
        For a single fit: the train, validation and test spans, scored apart.
    skills
        For `lstm`, `lstm_raw` and each outside model.
    """

    closes: pd.DataFrame
    volatilities: pd.DataFrame
    forecast: pd.DataFrame
    volatility: pd.DataFrame
    strategies: pd.DataFrame
    spans: pd.DataFrame | None
    skills: dict[str, Skill]
    periods_per_year: int


def score(run: Run) -> Scores:
    close, lines, horizon = run.bars["close"], run.forecasts.lines, run.settings.horizon
    scored = slice(run.first_scored, -horizon)
    ours = pd.DataFrame({"lstm": lines["forecast"], "lstm_raw": close * np.exp(lines["raw_return"])})
    closes = pd.concat([ours, run.outside, run.baselines], axis=1, sort=False).iloc[scored]
    volatilities = volatility_forecasts(close, run.forecasts).iloc[scored]
    drift, spans = run.forecasts.no_network["expected_return"], run.forecasts.spans
    if spans is not None:  # a forecast that ends in the test span may have been made before the fit
        spans = spans.where((spans["span"] != "test") | lines["forecast"].notna(), axis=0)
    periods = periods_per_year(run.bars.index, run.settings.interval)
    return Scores(
        closes=closes,
        volatilities=volatilities,
        forecast=forecast_scores(closes, close, horizon),
        volatility=volatility_scores(volatilities, close, run.forecasts),
        strategies=strategy_scores(run.ledgers, run.settings.cash, periods),
        spans=None if spans is None else span_scores(spans, close, horizon),
        skills={
            name: measure_skill(run.bars, np.log(closes[name] / close), drift, horizon)
            for name in (*ours, *run.outside)
        },
        periods_per_year=periods,
    )
