"""`lstm-signals backtest`: the main job."""

from __future__ import annotations

import argparse
from pathlib import Path

from rich.console import Console

from ..forecasting.models.lstm.process import WORKER
from ..forecasting.table import settings_in_force
from ..prices import folder_name, sources
from ..reporting import folder
from ..reporting.result import preload
from ..settings import Settings
from ..study import run_backtest
from . import universe
from .progress import progress_bar, say
from .terminal import print_result


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders = sources(settings)
    if len(loaders) > 1:
        return universe.backtest(loaders, settings, options.out)
    preload(settings)
    (load,) = loaders.values()
    bars = load()
    out = options.out or Path("reports", folder_name(bars.attrs["name"]))
    folder.check(out)
    for repair in bars.attrs["repairs"]:
        say(repair)
    if holdout := settings_in_force({"": bars}, settings).holdout:
        say(f"Fitting once, on the bars before {holdout}.")

    with progress_bar("Training", settings.epochs) as progress:
        result = run_backtest(bars, settings, progress=progress)
    WORKER.stop()  # its memory is free for the pages
    result.save(out)
    print_result(result, Console())
    print(f"Report: {out / 'report.html'}" if settings.html else f"Run folder: {out}")
    return 0
