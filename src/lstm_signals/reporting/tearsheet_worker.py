"""The quantstats process. quantstats restyles matplotlib and logs freely, so only this process imports it."""

from __future__ import annotations

import contextlib
import html
import logging
import re
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from quantstats import plots, reports, stats

from ..child import Arrays

TITLE = "@title@"
BENCHMARK = "Buy-and-hold"
STYLE = """<style>
td + td, th + th { white-space: nowrap }
.note { color: #555; margin: 6px 0 0 }
@media (max-width: 1020px) { body { margin: 16px } #left, #right { float: none; width: auto; margin: 0 }
svg, #left svg, #monthly_heatmap svg { height: auto; margin: 0 } }
</style>"""

logging.disable()
matplotlib.rcParams["svg.hashsalt"] = "lstm-signals"  # or each page's ids would be random
_metrics, _histogram = reports.metrics, plots.histogram
_drawdown_details, _r_squared = stats.drawdown_details, stats.r_squared


def draw(
    arrays: Arrays, title: str, note: str, column: str, periods: int, days_per_year: int | None
) -> Arrays:
    """The page for `returns` [bar, (strategy, benchmark)]. With `days_per_year` its figures show days."""
    bars = pd.DataFrame(arrays["returns"], arrays["times"].astype("datetime64[us]"), [column, BENCHMARK])
    # quantstats takes returns for prices if none is negative and one is above 1.
    first_zero = (bars == 0) & ((bars == 0).cumsum() == 1)
    bars = bars.mask(first_zero & (bars.min() >= 0) & (bars.max() > 1), -1e-300)
    drawn = (1 + bars).groupby(bars.index.normalize()).prod() - 1 if days_per_year else bars

    def metrics(*_: Any, **options: Any) -> pd.DataFrame:
        by_bar = {"returns": bars[column], "benchmark": bars[BENCHMARK], "periods_per_year": periods}
        return _metrics(**options | by_bar)

    reports.metrics, plots.histogram = metrics, _histogram_if_possible
    stats.drawdown_details, stats.r_squared = _drawdowns_from_the_start, _shared_variance
    try:
        page = _render(drawn[column], drawn[BENCHMARK], days_per_year or periods)
    except Exception as error:  # the rest of the run is still worth saving
        reason = html.escape(f"{type(error).__name__}: {error}")
        page = (
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title></title></head><body>'
            f"<h1>{TITLE}</h1><p>quantstats cannot draw these returns ({reason}).</p></body></html>"
        )
    page = page.replace(f"Periods/Year: {days_per_year}", f"Periods/Year: {periods}")
    page = re.sub(r'<link rel="shortcut icon"[^>]*>| onload="save\(\)"', "", page)
    page = re.sub(
        "<title>.*?</title>", f'<title>{TITLE}</title><link rel="icon" href="data:,">', page, count=1
    )
    page = page.replace("</head>", f"{STYLE}</head>").replace("</h1>", f'</h1><p class="note">{note}</p>', 1)
    return {"page": np.frombuffer(page.replace(TITLE, title).encode(errors="replace"), np.uint8)}


def _render(returns: pd.Series, benchmark: pd.Series, periods: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tearsheet.html")
        reports.html(
            returns,
            benchmark,
            title=TITLE,
            strategy_title=returns.name,
            benchmark_title=BENCHMARK,
            periods_per_year=periods,
            match_dates=False,
            output=str(output),
        )
        return output.read_text(encoding="utf-8")


def _histogram_if_possible(*series: pd.Series, **options: Any) -> None:
    """Its density curve can fail on a month or two of returns, which should not cost the whole page."""
    with contextlib.suppress(np.linalg.LinAlgError):
        _histogram(*series, **options)


def _shared_variance(returns: pd.Series, *rest: Any, **options: Any) -> float:
    """quantstats' regression fails on a strategy that never trades."""
    return _r_squared(returns, *rest, **options) if returns.nunique() > 1 else np.nan


def _drawdowns_from_the_start(drawdown: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """quantstats misses a drawdown that begins on the first bar and never ends.

    A leading zero among the returns would show it too, but would move the CAGR and the Sharpe ratio.
    """
    before = drawdown.iloc[:1] * 0.0
    return _drawdown_details(pd.concat([before.set_axis(before.index - pd.Timedelta(seconds=1)), drawdown]))
