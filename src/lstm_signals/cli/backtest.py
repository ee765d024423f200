"""`lstm-signals backtest`: the main job, for one ticker or many."""

import argparse
import contextlib
import shlex
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

from ..evaluation import STATISTICS
from ..evaluation.run import BENCHMARK
from ..forecasting.cache import Cache, digest
from ..forecasting.engine import forecast_key
from ..forecasting.models.lstm.process import WORKER
from ..forecasting.table import settings_in_force
from ..prices.loading import Loader
from ..progress import Progress
from ..reporting import folder, ticker_folders
from ..reporting.result import Result, refuse_unknown_tearsheets
from ..reporting.tearsheet import QUANTSTATS
from ..settings import Settings
from ..settings.scopes import EVERYTHING, refuse_unused
from ..settings.universe import MANY_ONLY
from ..storage import folder_name
from ..study import run_backtest
from ..trading.user_strategy import user_strategy
from ..universe.study import run_universe
from ..wording import legible
from .printing import Printer
from .progress import progress_bar, report_failures, say
from .repairs import noted_sources
from .terminal import print_result


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders = noted_sources(settings)
    if len(loaders) == 1:
        refuse_unused(vars(options), EVERYTHING - MANY_ONLY, "A backtest of one ticker")
    if not settings.strategy:
        user_strategy(None, settings, vars(options))  # refuses --param
    result, out = (_many if len(loaders) > 1 else _one)(loaders, settings, options.out)
    if benchmark := result.run.ledgers.get(BENCHMARK):
        for name, bars in benchmark.market.pool.items():
            for repair in bars.attrs.get("repairs", ()):
                say(legible(f"{name}: {repair}"))
    kept: list[Path] = []
    result.save(out, on_kept=None if options.out else kept.append)
    print_result(result, Printer())
    print(f"\nReport: {out / 'report.html'}" if settings.html else f"\nRun folder: {out}")
    for place in kept:
        print(f"The earlier run had other settings, and is kept in {place}. To set them side by side:")
        print(f"  lstm-signals compare {shlex.join([out.as_posix(), place.as_posix()])}")
    return report_failures(result.failures)


def default_folder(tickers: Collection[str], settings: Settings) -> Path:
    first, *others = sorted(tickers)
    name = "-".join([first, *others]) if len(others) < 3 else f"{first}-and-{len(others)}-more"
    return Path("reports", folder_name(name + "-pooled" * (settings.pooled and bool(others))))


def _one(loaders: Mapping[str, Loader], settings: Settings, out: Path | None) -> tuple[Result, Path]:
    if settings.html:
        refuse_unknown_tearsheets(settings, False, bool(settings.strategy))
    (QUANTSTATS if settings.html else STATISTICS).start()  # the slowest import that saving will need
    (load,) = loaders.values()
    bars = load()
    folder.check(out := out or default_folder([bars.attrs["name"]], settings))
    if holdout := settings_in_force({"": bars}, settings).holdout:
        say(f"Fitting once, on the bars before {holdout}.")
    with _stage(settings, "Training", settings.epochs) as progress:
        return run_backtest(bars, settings, progress=progress), out


def _many(loaders: Mapping[str, Loader], settings: Settings, out: Path | None) -> tuple[Result, Path]:
    ticker_folders.check(out := out or default_folder(loaders, settings), loaders)
    trains = settings.pooled and not settings.model
    if trains and (not settings.cache or Cache().is_new(digest(forecast_key(settings), sorted(loaders)))):
        WORKER.start()  # the import needs a core, and loading leaves one idle
    result = run_universe(loaders, settings, stages=partial(_stage, settings))
    if result.settings.holdout:
        say(f"Fitted once, on the bars before {result.settings.holdout}.")
    return result, out


@contextlib.contextmanager
def _stage(settings: Settings, name: str, epochs: int | None = None) -> Iterator[Progress]:
    """The last stages keep one core busy, so the slow imports for saving begin on another, and
    TensorFlow gives up its memory."""
    if name == "Portfolio" and settings.html:
        QUANTSTATS.start()
    with progress_bar(name, epochs) as progress:

        def report(done: int, total: int) -> None:
            progress(done, total)
            if done == total:
                STATISTICS.start()
                if not settings.strategy:  # which may train networks of its own
                    WORKER.stop()

        yield report
