"""`lstm-signals tune`: search the settings before a cut-off, and test the winner after it."""

from __future__ import annotations

import argparse
from pathlib import Path

from rich.console import Console

from ..evaluation.wording import counted
from ..prices import sources
from ..reporting import tables
from ..settings import Settings
from ..universe.tuning import refuse_untuned, tune
from .progress import progress_bar, report_failures
from .terminal import print_paragraph, print_table, print_verdict
from .universe import default_folder

_LABELS = {
    "tuned": "Winner",
    "defaults": "Defaults",
    "buy_and_hold": "Buy-and-hold",
    "equal_weight": "Equal weight",
}


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders = sources(settings)
    refuse_untuned(vars(options), len(loaders) > 1)
    out = options.out or Path(f"{default_folder(loaders, settings)}-tuning")
    with progress_bar("Trials") as progress:
        result = tune(
            loaders, settings, cutoff=options.cutoff, out=out, trials=options.trials, progress=progress
        )

    console, columns = Console(), [column for column in tables.STRATEGIES if column.brief]
    values = ", ".join(f"{name} = {value}" for name, value in result.winner.items())
    print_paragraph(console, f"The best of {counted(len(result.trials), 'trial')}:", values, gap=False)
    print_paragraph(
        console, "Later bars.", f"From {result.settings.test_start}, which no trial saw, after costs."
    )
    print_table(console, tables.tabulate(result.later, columns, _LABELS.__getitem__))
    print_verdict(console, result.verdict)
    print(f"\nSettings: {out / 'settings.toml'}")
    return report_failures(result.failures)
