"""The quantstats process. quantstats restyles matplotlib and logs freely, so only this process imports it.

Its page calls the functions of `quantstats.plots` by name. Each is replaced here by one that mends the chart,
or that draws nothing where the chart would mislead.
"""

import contextlib
import copy
import html
import logging
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter
from quantstats import plots, reports, stats, utils

from ..child import Arrays

LEFT_OUT = {
    "log_returns": "its scale is linear up to +200%, and has room for a loss of 1,000%",
    "daily_returns": "it is a running sum that falls to zero on each day without a bar",
    "rolling_beta": "it shows 0 until its first window is full, and averages those zeros in",
    "distribution": "it drops the months and years that end on a day without a bar",
}
DAYS_NEEDED = {"3M": 90, "6M": 181, "1Y": 365, "3Y (ann.)": 1095, "5Y (ann.)": 1826, "10Y (ann.)": 3652}
"""Rows of the table that a shorter run has no figure for."""
STYLE = """<style>
td + td, th + th { white-space: nowrap }
.note { color: #555; margin: 6px 0 0 }
#left svg { height: auto; margin: 0 0 12px }
@media (max-width: 1020px) {
  body { margin: 16px }
  #left, #right { float: none; width: auto; margin: 0; overflow-x: auto }
}
@media screen and (prefers-color-scheme: dark) {
  html { filter: invert(0.92) hue-rotate(180deg); background: white }
}
</style>"""

logging.disable()
matplotlib.rcParams["svg.hashsalt"] = "lstm-signals"  # or each page's ids would be random
matplotlib.rcParams["svg.fonttype"] = "none"  # text stays text
_PLOTS = dict(vars(plots))
_metrics, _monthly_returns = reports.metrics, stats.monthly_returns
_drawdown_details, _r_squared = stats.drawdown_details, stats.r_squared
_PERCENT = FuncFormatter(lambda share, _: f"{round(100 * share, 6):z,.10g}%")


def draw(
    arrays: Arrays, texts: dict[str, str], periods: int, days_per_year: int | None, risk_free: float
) -> Arrays:
    """The page for `returns` [bar, (strategy, benchmark)]. With `days_per_year` its charts show days.

    `texts` are its `title` and `note`, and the names of the `strategy` and the `benchmark`.
    """
    # quantstats escapes text in some places and not in others, so it gets stand-ins of about the same width.
    stand_ins = {key: f"Q{place}Q".ljust(len(text), "0") for place, (key, text) in enumerate(texts.items())}
    ours, theirs = names = stand_ins["strategy"], stand_ins["benchmark"]
    bars = pd.DataFrame(arrays["returns"], arrays["times"].astype("datetime64[us]"), list(names))
    # quantstats takes returns for prices if none is negative and one is above 1.
    first_zero = (bars == 0) & ((bars == 0).cumsum() == 1)
    bars = bars.mask(first_zero & (bars.min() >= 0) & (bars.max() > 1), -1e-300)
    drawn = (1 + bars).groupby(bars.index.normalize()).prod() - 1 if days_per_year else bars

    def metrics(*_: Any, **options: Any) -> pd.DataFrame:
        by_bar = {"returns": bars[ours], "benchmark": bars[theirs], "periods_per_year": periods}
        days = (bars.index[-1] - bars.index[0]).days
        longer = [row for row, needed in DAYS_NEEDED.items() if needed > days]
        return _metrics(**options | by_bar).drop(longer, errors="ignore")

    reports.metrics = metrics
    _mend(risk_free)
    try:
        page = _render(drawn[ours], drawn[theirs], stand_ins["title"], days_per_year or periods, risk_free)
    except Exception as error:  # the rest of the run is still worth saving
        reason = html.escape(f"{type(error).__name__}: {error}")
        page = (
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title></title></head><body>'
            f"<h1>{stand_ins['title']}</h1><p>quantstats cannot draw these returns ({reason}).</p></html>"
        )
    page = re.sub(r'<link rel="shortcut icon"[^>]*>| onload="save\(\)"|<title>.*?</title>', "", page)
    for old, new in {
        f"Periods/Year: {days_per_year}": f"Periods/Year: {periods}",
        "<th>Recovered</th>": "<th>Until</th>",  # the last one may not be over
        "</head>": f'<title>{stand_ins["title"]}</title><link rel="icon" href="data:,">{STYLE}</head>',
        "</h1>": f'</h1><p class="note">{stand_ins["note"]} <a href="report.html">Back to the report</a></p>',
    }.items():
        page = page.replace(old, new, 1)
    page = page.replace("#fedd78", "#dd9418")  # the benchmark's pale yellow is hard to see
    real = {stand_ins[key]: html.escape(text) for key, text in texts.items()}
    page = re.sub("|".join(real), lambda found: real[found[0]], page)
    return {"page": np.frombuffer(page.encode(errors="replace"), np.uint8)}


def _render(returns: pd.Series, benchmark: pd.Series, title: str, periods: int, risk_free: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tearsheet.html")
        reports.html(
            returns,
            benchmark,
            rf=risk_free,
            title=title,
            strategy_title=returns.name,
            benchmark_title=benchmark.name,
            periods_per_year=periods,
            match_dates=False,
            output=str(output),
        )
        return output.read_text(encoding="utf-8")


def _mend(risk_free: float) -> None:
    stats.drawdown_details, stats.r_squared = _drawdowns_from_the_start, _shared_variance
    stats.monthly_returns = _months_of_the_run
    stats.remove_outliers = lambda returns, *_: returns  # slow, and only for a column that the page drops
    utils.group_returns = _grouped
    # Ours has the strategy's dates. Checking that, bar by bar, is most of the time that a long run takes.
    utils._prepare_benchmark = lambda benchmark=None, *_, **__: copy.copy(benchmark)
    mended = {
        "returns": partial(_chart, "returns", _in_percent),
        "drawdown": partial(_chart, "drawdown", _in_percent),
        "yearly_returns": partial(_chart, "yearly_returns", _label_years),
        "histogram": partial(_chart, "histogram", _label_histogram),
        "drawdowns_periods": partial(_chart, "drawdowns_periods", _shade_deepest, periods=0),
        "rolling_volatility": partial(_chart, "rolling_volatility", _in_percent),
        "rolling_sharpe": partial(_chart, "rolling_sharpe", None, rf=risk_free),
        "rolling_sortino": partial(_chart, "rolling_sortino", None, rf=risk_free),
    }
    vars(plots).update(mended | dict.fromkeys(LEFT_OUT, lambda *_, **__: None))


def _chart(
    name: str,
    mend: Callable[[Axes, pd.Series], None] | None,
    returns: pd.Series,
    *benchmark: pd.Series,
    savefig: dict[str, Any],
    **options: Any,
) -> None:
    """quantstats' chart of this `name`, mended before it is saved. One with nothing to show is left out."""
    if len(returns) <= options.get("period", 0) or (options.get("match_volatility") and not returns.any()):
        return
    with contextlib.suppress(np.linalg.LinAlgError):  # a density curve can fail on a month or two
        figure = _PLOTS[name](returns, *benchmark, **options)
        if mend:
            mend(figure.axes[0], returns)
            figure.tight_layout()
        figure.savefig(**savefig)


def _in_percent(axes: Axes, _: pd.Series) -> None:
    """quantstats rounds to whole percent, so that 0.5% reads 0%."""
    axes.yaxis.set_major_formatter(_PERCENT)


def _label_histogram(axes: Axes, _: pd.Series) -> None:
    """Its heights are densities, which would be read as counts."""
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.set_yticks([])


def _label_years(axes: Axes, returns: pd.Series) -> None:
    """Put each year under its own pair of bars."""
    middles = [bar.get_x() + bar.get_width() for bar in axes.containers[0]]
    years = range(returns.index[0].year, returns.index[-1].year + 1)
    every = len(middles) // 21 + 1
    axes.set_xticks(middles[::every], map(str, years[::every]), rotation=45, ha="center")
    axes.set_xlim(middles[0] - 0.6, middles[-1] + 0.6)
    _in_percent(axes, returns)


def _shade_deepest(axes: Axes, returns: pd.Series) -> None:
    """quantstats would shade the longest drawdowns, and by whole days."""
    falls = stats.to_drawdown_series(returns)
    spell = (falls == 0).cumsum()  # each begins at a peak
    depths = falls.groupby(spell).min()
    for number in (deepest := depths[depths < 0].nsmallest(5).index):
        dates = falls.index[spell == number]
        axes.axvspan(dates[0], dates[-1], facecolor="red", edgecolor="black", alpha=0.1)
    axes.figure.texts[0].set_text(f"{returns.name} - Worst {len(deepest)} Drawdown Periods")
    _in_percent(axes, returns)


def _grouped(returns: pd.Series, groupby: Any, compounded: bool = False) -> pd.Series:
    """As quantstats' own, which calls Python for every month."""
    return (1 + returns).groupby(groupby).prod() - 1 if compounded else returns.groupby(groupby).sum()


def _months_of_the_run(returns: pd.Series, *rest: Any, **options: Any) -> pd.DataFrame:
    """quantstats shows 0.00 for a month without bars."""
    table = _monthly_returns(returns, *rest, **options)
    bars = pd.crosstab(returns.index.year, returns.index.month).reindex(columns=range(1, 13))
    return table.where(bars.to_numpy() > 0)


def _shared_variance(returns: pd.Series, *rest: Any, **options: Any) -> float:
    """quantstats' regression fails on a strategy that never trades."""
    return _r_squared(returns, *rest, **options) if returns.nunique() > 1 else np.nan


def _drawdowns_from_the_start(drawdown: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """quantstats misses a drawdown that begins on the first bar and never ends.

    A leading zero among the returns would show it too, but would move the CAGR and the Sharpe ratio.
    """
    before = drawdown.iloc[:1] * 0.0
    return _drawdown_details(pd.concat([before.set_axis(before.index - pd.Timedelta(seconds=1)), drawdown]))
