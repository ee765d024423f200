"""The quantstats tearsheet, drawn in another process while this one goes on."""

from __future__ import annotations

import html
import threading
from collections.abc import Collection, Mapping
from concurrent.futures import Future

import numpy as np
import pandas as pd

from .. import intervals
from ..child import Child
from ..errors import InputError
from ..evaluation import wording
from ..evaluation.performance import BENCHMARK, periods_per_year
from ..prices import folder_name
from ..settings import Settings
from ..trading.ledger import Ledger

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


def begin(
    name: str,
    ledgers: Mapping[str, Ledger],
    dates: pd.DatetimeIndex,
    settings: Settings,
    strategy: str = "lstm",
    custom_name: str | None = None,
) -> Future[bytes]:
    """Start on the page for `strategy` against `buy_and_hold`. `name` and `dates` are those of the bars."""
    returns, periods = ledgers[strategy].returns, periods_per_year(dates, settings.interval)
    intraday = intervals.is_intraday(settings.interval or "1d")
    as_days = intraday and len(returns) > MOST_DRAWN
    note = f"After costs of {wording.costs(settings)}."
    if settings.fill == "close":
        note += f" Orders fill {wording.fills(settings)}."
    if as_days:
        note += (
            f" In the table of metrics a day is one {wording.bar(settings.interval)}, at {periods:,} a year."
            " The charts and the list of drawdowns use daily closes."
        )
    elif settings.interval != "1d":
        note += f" Where this page says a day, it means one {wording.bar(settings.interval)}."
    arrays = {
        "times": returns.index.as_unit("us").asi8,
        "returns": np.column_stack([returns, ledgers[BENCHMARK].returns]),
    }
    options = {
        "title": html.escape(f"{wording.legible(name)}: {wording.label(strategy, custom_name)}"),
        "note": note,
        # quantstats puts this in tables and in figures, which no one escape suits.
        "column": wording.LABELS.get(strategy, "Strategy") if strategy != BENCHMARK else "Strategy",
        "periods": periods,
        "days_per_year": periods_per_year(dates, "1d") if as_days else None,
    }
    page: Future[bytes] = Future()

    def draw() -> None:
        try:
            page.set_result(QUANTSTATS.call("draw", arrays, **options)["page"].tobytes())
        except BaseException as error:
            page.set_exception(error)

    threading.Thread(target=draw, daemon=True).start()  # an executor would hold up the exit after Ctrl-C
    return page
