"""Plotly figures as plain dicts, thinned so that any length of history stays light.

Their colours read on a light page and on a dark one. charts.js adds the controls.
"""

import html
import itertools
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tsdownsample import MinMaxDownsampler

from ..evaluation.performance import drawdown
from ..wording import legible

type Spec = dict[str, Any]

MOST_POINTS = 8000
MOST_VALUES = 120_000
"""Limits on one line, and on all the lines of a chart."""
THINNED = " Before the latest bars, only highs and lows are drawn."
MOST_BREAKS = 400
"""plotly slows with each night or weekend that an axis skips."""

GREY, BLUE, GREEN, RED, ORANGE = "#7b8696", "#2f74e8", "#1a9a5f", "#dd4b42", "#dd9418"
PALE_BLUE, PALE_GREY = "rgba(47, 116, 232, 0.16)", "rgba(123, 134, 150, 0.2)"
_COLOURS = {
    "lstm": BLUE,
    **dict.fromkeys(("lstm_raw", "raw_sign"), "#9b7bd8"),
    **dict.fromkeys(("no_network", "drift"), "#14a3a0"),
    **dict.fromkeys(("sma", "sma_cross", "garch"), ORANGE),
    **dict.fromkeys(("ema", "ema_cross", "ewma"), "#d9739b"),
    **dict.fromkeys(("buy_and_hold", "equal_weight"), GREY),
}
_PALETTE = (
    "#e2582b",
    "#5ba31e",
    "#c13fae",
    "#3ba7e0",
    "#a8733f",
    "#9a9a1c",
    *dict.fromkeys(_COLOURS.values()),
)
_AXIS = {"gridcolor": PALE_GREY, "zerolinecolor": GREY, "automargin": True, "ticklabelstandoff": 4}


class Chart(NamedTuple):
    """`figure` is plotly's `data` and `layout`, plus the `x` of every trace that has none of its own."""

    key: str
    title: str
    note: str
    figure: Spec
    size: str = "wide"  # or tall, or half


def colours(names: Collection[str]) -> dict[str, str]:
    """Ours keep their colours from chart to chart, and no other line of the chart takes one of those."""
    taken = {_COLOURS.get(name) for name in names}
    others = itertools.cycle([colour for colour in _PALETTE if colour not in taken])
    return {name: _COLOURS.get(name) or next(others) for name in names}


def thinned(frame: pd.DataFrame, kept: Iterable[int] = (), most: int = MOST_POINTS) -> pd.DataFrame:
    """All the rows, or if they are too many, the latest, those `kept`, and each column's highs and lows."""
    columns = frame.shape[1]
    if len(frame) <= (limit := min(most, MOST_VALUES // columns)):
        return frame
    each = max(4, limit // columns // 3 * 2)
    filled = frame.ffill().bfill().fillna(0).to_numpy(float)
    latest = np.arange(len(frame) - limit // 8, len(frame))
    extremes = [MinMaxDownsampler().downsample(np.ascontiguousarray(one), n_out=each) for one in filled.T]
    return frame.iloc[np.unique(np.concatenate([[0, *kept], latest, *extremes]).astype(int))]


def values(items: pd.Series | pd.Index) -> Any:
    """Numbers as an array. Dates are text, since plotly would move a number to the reader's time zone."""
    if pd.api.types.is_datetime64_dtype(items):
        return np.datetime_as_string(
            items.to_numpy(), "D" if pd.DatetimeIndex(items).is_normalized else "s"
        ).tolist()
    return items.to_numpy(float) if pd.api.types.is_numeric_dtype(items) else list(map(escaped, items))


def escaped(text: str) -> str:
    """plotly reads some tags."""
    return html.escape(legible(text), quote=False)


def line(name: str, y: pd.Series, colour: str, width: float = 1.3, shown: bool = True, **more: Any) -> Spec:
    """A trace. One that is not `shown` waits for its checkbox."""
    return {
        "type": "scatter",
        "mode": "lines",
        "name": escaped(name),
        "y": values(y),
        "line": {"color": colour, "width": width},
        "visible": shown or "legendonly",
    } | more


def bars(name: str, y: pd.Series, colour: str | list[str], **more: Any) -> Spec:
    return {"type": "bar", "name": escaped(name), "y": values(y), "marker": {"color": colour}} | more


def amounts(title: str, frame: pd.DataFrame | pd.Series, ticks: str = ",~r") -> Spec:
    """An axis for prices or money: logarithmic, and marked so, if they are all positive and far apart."""
    axis = {"title": {"text": title}, "hoverformat": ",.5r", "tickformat": ticks, "zeroline": False}
    if 0 < 8 * np.nanmin(frame) < np.nanmax(frame):
        return axis | {"type": "log", "title": {"text": f"{title} (log scale)"}}
    return axis


def shares(title: str, decimals: int = 1, **more: Any) -> Spec:
    """An axis in percent."""
    return {"title": {"text": title}, "tickformat": ",~%", "hoverformat": f".{decimals}%"} | more


def figure(x: pd.Index, traces: list[Spec], y: Spec, below: Spec | None = None, **x_axis: Any) -> Spec:
    """With `below`, the axis of a second panel, for traces with `yaxis="y2"`. Only dates can be zoomed."""
    along = _dates(x) if isinstance(x, pd.DatetimeIndex) else {"fixedrange": True}
    layout: Spec = {
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": GREY},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "hoverdistance": -1,
        "hoverlabel": {"bgcolor": "white", "font": {"color": "black"}, "namelength": 40},
        "xaxis": _AXIS | {"showgrid": False, "zeroline": False, "ticks": "outside", "tickcolor": PALE_GREY},
        "yaxis": _AXIS | y | {"fixedrange": True},
    }
    layout["xaxis"] |= along | x_axis
    if below is not None:
        layout["yaxis"]["domain"] = [0.34, 1]
        layout["yaxis2"] = _AXIS | below | {"domain": [0, 0.27], "fixedrange": True, "nticks": 5}
        layout["xaxis"]["anchor"] = "y2"
    return {"x": values(x), "data": traces, "layout": layout}


def growth_chart(
    returns: pd.DataFrame, cash: float, label: Callable[[str], str], title: str, hidden: Collection[str] = ()
) -> Chart:
    """What `cash` became under each column of `returns`, above its fall from its last peak."""
    parts = {"value": cash * (1 + returns).cumprod(), "fall": returns.apply(drawdown)}
    frame, traces = thinned(pd.concat(parts, axis=1)), []
    for place, (key, colour) in enumerate(colours(returns.columns).items()):
        group: Spec = {"shown": key not in hidden, "legendgroup": str(place)}
        below: Spec = {"yaxis": "y2", "showlegend": False}
        traces += [
            line(label(key), frame["value", key], colour, 1.2 if place else 2, **group),
            line(f"{label(key)}, fall", frame["fall", key], colour, 1, **group, **below),
        ]
    axes = amounts(title, frame["value"].drop(columns=list(hidden)), "~s"), shares("Fall", rangemode="tozero")
    note = "After costs. The lower panel shows how far each account stood below its last peak."
    note += THINNED * (len(frame) < len(returns))
    return Chart("equity", "Account value", note, figure(frame.index, traces, *axes), "tall")


def _dates(dates: pd.DatetimeIndex) -> Spec:
    """A tooltip names its very bar, and the nights and weekends between intraday bars take no room."""
    if dates.is_normalized:
        return {"type": "date", "hoverformat": "%a %Y-%m-%d"}
    axis: Spec = {"type": "date", "hoverformat": "%a %Y-%m-%d %H:%M" + ":%S" * bool(dates.second.any())}
    gaps = dates[1:] - dates[:-1]
    if len(gaps) and (closed := gaps > 3 * gaps.median()).sum() <= MOST_BREAKS:
        edges = zip(dates[:-1][closed] + gaps.median(), dates[1:][closed], strict=True)
        axis["rangebreaks"] = [{"bounds": [str(start), str(end)]} for start, end in edges]
    return axis
