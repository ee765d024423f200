"""The page of a run, of one ticker or many, and its first screen for a notebook."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from .. import wording
from ..evaluation.findings import Verdict
from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..prices import digest, largest_moves
from ..settings import Settings
from ..wording import counted, moment, number
from . import briefing, columns, records, tables
from .account_charts import account_charts, equity_chart, own_accounts
from .figures import Chart
from .forecast_charts import forecast_charts, training_charts
from .notebooks import still
from .rendering import render
from .setting_texts import grouped_settings


def report(name: str, run: Run, scores: Scores, verdict: Verdict, settings: Settings, **links: Any) -> str:
    """One file, which loads nothing else unless it is given a `library`.

    `links` are relative addresses: of the `tearsheets` by account, of the `pages` by ticker, of the
    `overview` that leads here, and of a shared plotly.js as `library`.
    """
    return render(
        "report.html",
        **_first_screen(name, run, scores, verdict),
        **{"tearsheets": {}, "pages": {}, "overview": None, "library": None} | links,
        equity=equity_chart(run),
        accounts={key: list(account_charts(run, key)) for key in own_accounts(run)},
        charts={chart.key: chart for chart in forecast_charts(run, scores)},
        training=list(training_charts(run, scores)),
        failures=run.failures,
        facts=dict(_facts(run, scores)),
        groups=grouped_settings(settings),
    )


def notebook(name: str, run: Run, scores: Scores, verdict: Verdict) -> str:
    """A fragment with no scripts, which a notebook shows whether or not it is trusted."""
    return render(
        "notebook.html", **_first_screen(name, run, scores, verdict), still=still(equity_chart(run))
    )


def charts(run: Run, scores: Scores) -> Iterator[Chart]:
    """Each is made only when it is reached."""
    yield equity_chart(run)
    yield from itertools.chain.from_iterable(account_charts(run, key) for key in own_accounts(run))
    yield from forecast_charts(run, scores)
    yield from training_charts(run, scores)


def _first_screen(name: str, run: Run, scores: Scores, verdict: Verdict) -> Mapping[str, Any]:
    return {
        "name": name,
        "run": run,
        "scores": scores,
        "verdict": verdict,
        "tables": tables,
        "columns": columns,
        "briefing": briefing,
    }


def _facts(run: Run, scores: Scores) -> Iterator[tuple[str, str]]:
    settings = run.settings
    if run.portfolio:
        yield "Training", "One LSTM for all the tickers." if settings.pooled else "An LSTM for each ticker."
        yield (
            "Fills",
            "A ticker is ordered only at its own close, and fills at its next open, whatever --fill says.",
        )
        yield (
            "Delistings",
            "A ticker that stops trading is sold at its last close. A bankruptcy would have paid less.",
        )
        yield "Currencies", "Prices in different currencies are not converted."
    else:
        moves = ", ".join(
            f"{number(move, '+.1%')} on {moment(date)}" for date, move in largest_moves(run.bars).items()
        )
        yield "Prices", str(run.bars.attrs.get("source", "a frame"))
        yield "Repairs", " ".join(run.bars.attrs.get("repairs", ())) or "None were needed."
        yield "Largest moves", f"{moves}. A split that the prices do not mark would show here."
        yield "Fingerprint of the bars", digest(run.bars)
        if not (settings.model or settings.holdout):
            yield "Training", f"{counted(len(run.forecasts.refits), 'refit')}, each on earlier bars only."
    if settings.model:
        yield "Training", f"None: the networks come from {settings.model}."
    elif settings.holdout:
        yield "Training", f"One fit, on the bars before {settings.holdout}."
    yield "A year", counted(scores.periods_per_year, wording.bar(settings.interval))
    yield "Versions", ", ".join(f"{name} {version}" for name, version in records.versions().items())
