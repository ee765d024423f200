"""Plotly figures as plain dicts, in one theme, and thinned so that any length of history stays light."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tsdownsample import MinMaxDownsampler

from ..evaluation.performance import BENCHMARK, drawdown
from ..evaluation.wording import label
from ..trading.ledger import Ledger

Spec = dict[str, Any]

MOST_POINTS = 6000
MOST_VALUES = 60_000
"""Limits on one line, and on all the lines of a chart."""

INK, MUTED, GRID, BLUE, GREEN, RED = "#1c2430", "#5d6878", "#e9ecf1", "#1f5fd1", "#157f4f", "#c2362f"
PALE_BLUE = "rgba(31, 95, 209, 0.13)"
_COLOURS = {
    "lstm": BLUE,
    "naive": "#98a1ae",
    **dict.fromkeys(("lstm_raw", "raw_sign"), "#9b7bd8"),
    **dict.fromkeys(("no_network", "drift"), "#14a3a0"),
    **dict.fromkeys(("sma", "sma_cross", "garch"), "#e0961b"),
    **dict.fromkeys(("ema", "ema_cross", "ewma"), "#d9739b"),
    **dict.fromkeys((BENCHMARK, "close"), INK),
}
_OTHER_COLOURS = ("#d2491f", "#5b9a1e", "#8c5a2b", "#b0259b", "#3ba7e0", "#7d7d10")
_AXIS = {"gridcolor": GRID, "linecolor": GRID, "zerolinecolor": "#b9c0cb", "automargin": True}


class Chart(NamedTuple):
    """`figure` is plotly's `data` and `layout`, plus the `x` of every trace that has none of its own."""

    key: str
    title: str
    note: str
    figure: Spec
    size: str = "wide"  # or tall, or half


def colours(names: Iterable[str]) -> dict[str, str]:
    """Ours keep their colours from chart to chart."""
    others = itertools.cycle(_OTHER_COLOURS)
    return {name: _COLOURS.get(name) or next(others) for name in names}


def thinned(frame: pd.DataFrame) -> pd.DataFrame:
    """All the rows, or if they are too many, those that hold each column's local highs and lows."""
    columns = frame.shape[1]
    if len(frame) <= (limit := min(MOST_POINTS, MOST_VALUES // columns)):
        return frame
    each, filled = max(4, limit // columns // 3 * 2), frame.ffill().bfill().fillna(0).to_numpy(float)
    kept = [MinMaxDownsampler().downsample(np.ascontiguousarray(one), n_out=each) for one in filled.T]
    return frame.iloc[np.unique(np.concatenate([[0, len(frame) - 1], *kept]).astype(int))]


def values(items: pd.Series | pd.Index) -> list[Any]:
    """Dates as text, and numbers to seven digits with None for a gap."""
    if pd.api.types.is_datetime64_dtype(items):
        return pd.DatetimeIndex(items).astype(str).tolist()
    return [float(f"{item:.7g}") if abs(item) < np.inf else None for item in items.tolist()]


def line(name: str, y: pd.Series, colour: str, width: float = 1.3, shown: bool = True, **more: Any) -> Spec:
    """A trace. One that is not `shown` waits in the legend for a click."""
    return {
        "type": "scatter",
        "mode": "lines",
        "name": html.escape(name, quote=False),  # plotly reads some tags
        "y": values(y),
        "line": {"color": colour, "width": width},
        "visible": shown or "legendonly",
    } | more


def scale(frame: pd.DataFrame | pd.Series) -> Spec:
    """An axis for amounts: logarithmic if they are all positive and far apart."""
    low, high = np.nanmin(frame), np.nanmax(frame)
    axis = {"hoverformat": ",.7~r", "zeroline": False}
    if 0 < 8 * low < high:
        return axis | {"type": "log", "dtick": "D2" if high < 1000 * low else 1, "tickformat": ",~r"}
    return axis | {"tickformat": ",~r"}


def figure(x: pd.Index, traces: list[Spec], y: Spec, below: Spec | None = None, **x_axis: Any) -> Spec:
    """With `below`, the axis of a second panel, for traces with `yaxis="y2"`."""
    layout: Spec = {
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": MUTED},
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "x unified",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GRID, "font": {"color": INK}, "namelength": 40},
        "xaxis": _AXIS
        | {"showgrid": False, "zeroline": False, "ticks": "outside", "tickcolor": GRID}
        | x_axis,
        "yaxis": _AXIS | y,
    }
    if below is not None:
        layout["yaxis"]["domain"], layout["yaxis2"] = [0.33, 1], _AXIS | below | {"domain": [0, 0.26]}
        layout["xaxis"]["anchor"] = "y2"
    return {"x": values(x), "data": traces, "layout": layout}


def equity_chart(ledgers: Mapping[str, Ledger], custom_name: str | None = None, note: str = "") -> Chart:
    """Every account's value, above its drawdown."""
    equity = pd.DataFrame({name: ledger.equity for name, ledger in ledgers.items()})
    parts = {
        "equity": equity.where(equity.cummin() > 0, 0),  # as in its returns, a ruined account stays ruined
        "drawdown": pd.DataFrame({name: drawdown(ledger.returns) for name, ledger in ledgers.items()}),
    }
    frame, traces = thinned(pd.concat(parts, axis=1)), []
    for place, (name, colour) in enumerate(colours(ledgers).items()):
        shown = name not in ("raw_sign", "sma_cross", "ema_cross")
        group: Spec = {"shown": shown, "legendgroup": str(place), "zorder": int(name == "lstm")}
        text, width = label(name, custom_name), 1.8 if name == "lstm" else 1.1
        traces += [
            line(text, frame["equity", name], colour, width, **group),
            line(text, frame["drawdown", name], colour, 1, yaxis="y2", showlegend=False, **group),
        ]
    money = scale(frame["equity"]) | {"hoverformat": ",.0f", "tickformat": "~s"}
    falls = {"tickformat": "~%", "hoverformat": ".1%", "nticks": 4, "rangemode": "tozero"}
    return Chart(
        "equity",
        "Equity and drawdown",
        f"Account value after costs, and below it the fall from its last peak. {note}",
        figure(frame.index, traces, money, falls),
        "tall",
    )
