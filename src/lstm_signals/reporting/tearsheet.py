"""The quantstats tearsheet, drawn in another process while this one goes on."""

import threading
from collections.abc import Collection
from concurrent.futures import Future

import numpy as np
import pandas as pd

from .. import intervals, wording
from ..child import Child
from ..errors import InputError
from ..settings import Settings
from ..storage import folder_name

QUANTSTATS = Child(
    "lstm_signals.reporting.tearsheet_worker",
    "quantstats",
    {"MPLBACKEND": "agg", "SOURCE_DATE_EPOCH": "0", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"},
)
MOST_DRAWN = 5000
"""More intraday bars than this are drawn as days, which keeps the page small."""


def file_names(settings: Settings, strategies: Collection[str]) -> dict[str, str]:
    """The file for each strategy that gets a tearsheet."""
    if unknown := [name for name in settings.tearsheets if name not in strategies]:
        known = wording.legible(", ".join(strategies))
        raise InputError(f"--tearsheets names {unknown[0]!r}, but the strategies are {known}.")
    further = {name: f"tearsheet-{folder_name(name)}.html" for name in settings.tearsheets if name != "lstm"}
    return {"lstm": "tearsheet.html", **further}


def draw(
    name: str,
    returns: pd.Series,
    benchmark: pd.Series,
    *,
    interval: str,
    periods: int,
    note: str,
    risk_free: float = 0,
) -> Future[bytes]:
    """Start on the page of `returns` against `benchmark`, which share their dates and are shown by name.

    `periods` is the number of bars in a year, and `risk_free` a yearly rate.
    """
    days_per_year = None
    if intervals.is_intraday(interval) and len(returns) > MOST_DRAWN:
        days_per_year = round(periods * returns.index.normalize().nunique() / len(returns))
        note += (
            f" In the table of metrics a day is one {wording.bar(interval)}, at {periods:,} a year."
            " The charts and the list of drawdowns use daily closes."
        )
    elif interval != "1d":
        note += f" Where this page says a day, it means one {wording.bar(interval)}."
    arrays = {"times": returns.index.as_unit("us").asi8, "returns": np.column_stack([returns, benchmark])}
    texts = {
        "title": f"{name}: {returns.name}",
        "note": note,
        "strategy": returns.name,
        "benchmark": benchmark.name,
    }
    options = {
        "texts": {key: wording.legible(str(text)) for key, text in texts.items()},
        "periods": periods,
        "days_per_year": days_per_year,
        "risk_free": risk_free,
    }
    page: Future[bytes] = Future()

    def wait() -> None:
        try:
            page.set_result(QUANTSTATS.call("draw", arrays, **options)["page"].tobytes())
        except BaseException as error:
            page.set_exception(error)

    threading.Thread(target=wait, daemon=True).start()  # an executor would hold up the exit after Ctrl-C
    return page
