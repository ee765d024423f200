"""A chart outside the page: as a plotly figure, or as a picture that needs no scripts."""

import html
from typing import Any

import numpy as np
import pandas as pd

from ..wording import moment
from .figures import Chart


def as_figure(chart: Chart) -> Any:
    """With plotly's own legend and zoom in place of the page's controls."""
    from plotly.graph_objects import Figure  # slow to import, and only this needs it

    figure = Figure(
        [{"x": chart.figure["x"]} | trace for trace in chart.figure["data"]], chart.figure["layout"]
    )
    figure.update_layout(
        template="none", title={"text": chart.title, "x": 0, "y": 0.98}, margin_t=80, height=520
    )
    return figure.update_yaxes(fixedrange=False)


def still(chart: Chart) -> dict[str, Any]:
    """The lines of a chart's upper panel, as points in a box of 1,000 by 290."""
    x = pd.to_datetime(chart.figure["x"])
    log = chart.figure["layout"]["yaxis"].get("type") == "log"
    traces = [trace for trace in chart.figure["data"] if trace["visible"] is True and "yaxis" not in trace]
    nearest = x.get_indexer(pd.date_range(x[0], x[-1], periods=1001), "nearest")
    rows = np.unique(nearest)
    low = np.min([trace["y"] for trace in traces])
    high = np.max([trace["y"] for trace in traces])
    scale, steps = (np.log, np.geomspace) if log else (np.asarray, np.linspace)
    digits = 2 + int(np.log10(high / (high - low))) if high > low else 3

    def heights(amounts: Any) -> np.ndarray:
        return np.interp(scale(amounts), scale([low, high]), [290, 0]).round(1)

    def places(dates: pd.DatetimeIndex) -> np.ndarray:
        return (1000 * ((dates - x[0]) / (x[-1] - x[0]))).to_numpy().round(1)

    levels = [float(f"{level:.{digits}g}") for level in steps(low, high, 11)[1::2]]
    dates = x[nearest[::250]].unique()
    lines = [
        {
            "name": html.unescape(trace["name"]),
            "colour": trace["line"]["color"],
            "points": " ".join(map("{},{}".format, places(x[rows]), heights(trace["y"][rows]))),
        }
        for trace in traces
    ]
    return {
        "log": log,
        "lines": lines,
        "levels": list(zip(heights(levels), (f"{level:,.10g}" for level in levels), strict=True)),
        "dates": list(zip(places(dates), map(moment, dates), strict=True)),
    }
