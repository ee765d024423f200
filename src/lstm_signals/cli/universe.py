"""`lstm-signals backtest` with several tickers."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from rich.console import Console

from ..prices import folder_name
from ..prices.loading import Loader
from ..reporting import overview, tables, universe
from ..reporting.tearsheet import QUANTSTATS
from ..settings import Settings
from ..universe.study import run_universe
from .progress import progress_bar, report_failures, say
from .terminal import as_text, print_paragraph, print_table, print_verdict

MOST_ROWS = 30


def backtest(loaders: Mapping[str, Loader], settings: Settings, out: Path | None) -> int:
    out = out or default_folder(loaders, settings)
    universe.check(out, loaders)
    if settings.html:
        QUANTSTATS.start()
    result = run_universe(loaders, settings, stages=progress_bar)
    if result.settings.holdout:
        say(f"Fitted once, on the bars before {result.settings.holdout}.")
    result.save(out)

    console, run = Console(), result.run
    shown = overview.score_tables(run, result.scores)
    rows = shown["screen"].rows
    more = f" screen.csv has all {len(rows)}." if len(rows) > MOST_ROWS else ""
    print_paragraph(console, f"{result.name}.", f"The strongest evidence comes first.{more}", gap=False)
    print_table(console, shown["screen"]._replace(rows=rows[:MOST_ROWS]))
    print_paragraph(
        console, "Ranking.", "Each date's order of the tickers, against the returns that followed."
    )
    print_table(console, shown["ranking"])
    print_paragraph(console, "Portfolio.", overview.describe(run))
    print_table(console, shown["strategies"])
    if rejected := tables.rejections(result.strategy_scores, run.label):
        console.print(as_text(console, rejected, "yellow"))
    print_verdict(console, result.verdict)
    print(f"\nReport: {out / 'report.html'}" if settings.html else f"\nRun folder: {out}")
    return report_failures(result.failures)


def default_folder(tickers: Collection[str], settings: Settings) -> Path:
    first, *others = sorted(tickers)
    name = "-".join([first, *others]) if len(others) < 3 else f"{first}-and-{len(others)}-more"
    return Path("reports", folder_name(name + "-pooled" * (settings.pooled and bool(others))))
