"""Logged forecasts against what followed, and against the backtest of the time before them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..evaluation.accuracy import hit_rate
from ..evaluation.significance import FEWEST_OUTCOMES, LEVEL, correlation, mean_above_zero, timing
from ..evaluation.skill import rmse_ratio
from ..forecasting.forecasts import Forecasts
from ..prices import forward_returns
from ..trading.market import Pool

SAME = 0.01
"""Two expected returns are the same within this share of the volatility. A new download moves them less."""
_LINES = ["expected_return", "volatility", "lower", "upper"]


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    """Counts are of logged rows. A p-value is one-sided, and NaN with too few outcomes.

    Attributes
    ----------
    pending, unmatched
        Rows whose outcome is still to come, and those whose bar is not in today's prices.
    late
        Scored rows that were logged after the day of their outcome.
    changed
        Rows for which the backtest now gives another forecast.
    outcomes
        Logged dates with an outcome, over the horizon: the number that do not overlap.
    scores
        A row each for the `log`, for `no_change` on the same rows, and for the `backtest` before the log.
    p_value
        Clark-West, that the logged forecasts add nothing to no-change.
    errors_p_value, band_p_value
        That the log did no worse than the backtest: in its errors, and in the closes within its band.
    """

    rows: int
    pending: int
    unmatched: int
    late: int
    changed: int
    outcomes: float
    scores: pd.DataFrame
    p_value: float
    errors_p_value: float
    band_p_value: float

    @property
    def in_line(self) -> bool | None:
        """None if it is too early to say. The two tests share the usual level."""
        least = min(self.errors_p_value, self.band_p_value)
        return None if math.isnan(least) else least >= LEVEL / 2


def track_record(log: pd.DataFrame, pool: Pool, forecasts: Mapping[str, Forecasts]) -> TrackRecord:
    """Everything is in log returns, since each dividend or split rescales the adjusted prices before it."""
    horizon, first = int(log["horizon"].iloc[0]), log["as_of"].min()
    backtest = pd.concat(
        {name: _with_outcomes(pool[name]["close"], own.lines, horizon) for name, own in forecasts.items()},
        names=["ticker", "as_of"],
    )
    logged = _in_returns(log.set_index(["ticker", "as_of"]))
    now = backtest.reindex(logged.index)
    logged = logged.assign(actual=now["actual"], known_on=now["known_on"])
    scored = logged[logged["actual"].notna()]
    before = backtest[backtest["known_on"] <= first].dropna()
    before = before[before.index.isin(log["ticker"], level="ticker")]
    unmatched = now["close"].isna()

    theirs, ours = _by_date(before), _by_date(scored)
    enough = len(ours) >= FEWEST_OUTCOMES * horizon
    comparable = enough and len(theirs) >= FEWEST_OUTCOMES * horizon
    is_backtest = np.repeat([1.0, 0.0], [len(theirs), len(ours)])
    worse = {
        name: timing(np.r_[theirs[name], ours[name]], is_backtest, horizon) if comparable else math.nan
        for name in ("gain", "inside")
    }
    no_change = scored.assign(expected_return=0.0, lower=np.nan)
    rows = {"log": _scores(scored), "no_change": _scores(no_change), "backtest": _scores(before)}
    same = (logged["expected_return"] - now["expected_return"]).abs() <= SAME * logged["volatility"]
    return TrackRecord(
        rows=len(logged),
        pending=len(logged) - len(scored) - int(unmatched.sum()),
        unmatched=int(unmatched.sum()),
        late=int((scored["logged_at"].dt.normalize() > scored["known_on"]).sum()),
        changed=int((~same & ~unmatched).sum()),
        outcomes=len(ours) / horizon,
        scores=pd.DataFrame.from_dict(rows, orient="index").rename_axis("forecasts"),
        p_value=mean_above_zero(ours["agreement"].to_numpy(), horizon) if enough else math.nan,
        errors_p_value=worse["gain"],
        band_p_value=worse["inside"],
    )


def _with_outcomes(close: pd.Series, lines: pd.DataFrame, horizon: int) -> pd.DataFrame:
    known_on = close.index.to_series().shift(-horizon)
    return _in_returns(
        lines[_LINES].assign(close=close, actual=forward_returns(close, horizon), known_on=known_on)
    )


def _in_returns(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{edge: np.log(rows[edge] / rows["close"]) for edge in ("lower", "upper")})


def _inside(rows: pd.DataFrame) -> pd.Series:
    return rows["actual"].between(rows["lower"], rows["upper"]).astype(float).where(rows["lower"].notna())


def _by_date(rows: pd.DataFrame) -> pd.DataFrame:
    """Means over the tickers, which move together. In volatilities, so that wild spells do not rule."""
    actual, expected = (rows[name] / rows["volatility"] for name in ("actual", "expected_return"))
    terms = {
        "agreement": actual * expected,
        "gain": actual**2 - (actual - expected) ** 2,
        "inside": _inside(rows),
    }
    return pd.DataFrame(terms).groupby("as_of").mean()


def _scores(rows: pd.DataFrame) -> dict[str, float]:
    actual, expected = rows["actual"].to_numpy(), rows["expected_return"].to_numpy()
    return {
        "n": len(rows),
        "rmse": ((rows["actual"] - rows["expected_return"]) ** 2).mean() ** 0.5,
        "rmse_vs_naive": rmse_ratio(actual, expected),
        "hit_rate": hit_rate(actual, expected),
        "correlation": correlation(actual, expected) if len(rows) > 2 else math.nan,
        "band_coverage": _inside(rows).mean(),
    }
