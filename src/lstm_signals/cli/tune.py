"""`lstm-signals tune`: search the settings before a cut-off, and test the winner after it."""

import argparse
from pathlib import Path

from ..evaluation.run import LABELS
from ..reporting.columns import STRATEGIES
from ..reporting.text_table import tabulate
from ..settings import Settings
from ..universe.tuning import refuse_untuned, tune
from ..wording import counted
from .backtest import default_folder
from .printing import Printer
from .progress import progress_bar, report_failures
from .repairs import noted_sources

_LABELS = {"tuned": "Winner", "defaults": "Defaults", **LABELS}


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders = noted_sources(settings)
    refuse_untuned(vars(options), len(loaders) > 1)
    out = options.out or Path(f"{default_folder(loaders, settings)}-tuning")
    with progress_bar("Trials") as progress:
        result = tune(
            loaders, settings, cutoff=options.cutoff, out=out, trials=options.trials, progress=progress
        )

    printer = Printer()
    values = ", ".join(f"{name} = {value}" for name, value in result.winner.items())
    printer.paragraph(f"The best of {counted(len(result.trials), 'trial')}:", values)
    printer.paragraph("Later bars.", f"From {result.settings.test_start}, which no trial saw, after costs.")
    printer.table(tabulate(result.later, "Strategy", STRATEGIES, _LABELS.__getitem__))
    printer.verdict(result.verdict.headline, result.verdict.findings, evidence=True)
    print(f"\nSettings: {out / 'settings.toml'}")
    return report_failures(result.failures)
