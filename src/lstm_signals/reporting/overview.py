"""The page for many tickers, and the tables that it shares with the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PurePath

from ..evaluation import wording
from ..evaluation.findings import Verdict
from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..evaluation.wording import amount, counted, label, legible, moment
from ..prices import folder_name
from ..settings import Settings
from . import page, records, tables
from .figures import BLUE, Chart, colours, equity_chart, figure, line, thinned, values
from .tables import Column, Table, formatted, tabulate

SHARE_CHARTS_ABOVE = 10
"""With more tickers than this, their pages share one copy of the 5 MB chart library."""
LIBRARY = "plotly.min.js"

SCREEN = (
    Column("Status", lambda row: row["status"], "Stale prices are an old snapshot."),
    Column("Skill", lambda row: "yes" if row["skill"] else "no", "After the correction.", brief=True),
    Column("Corrected p", formatted("p_corrected", ".3f"), "Holm's, for the number tried.", brief=True),
    Column("p alone", formatted("p_value", ".3f"), "Clark-West, against the drift.", brief=True),
    Column(
        "vs no-change", formatted("rmse_vs_naive", ".4f"), "RMSE of log returns; below 1 is better.", True
    ),
    Column("Sharpe", formatted("sharpe", ".2f"), "Of the LSTM strategy on this ticker alone.", brief=True),
    Column("Held", formatted("buy_and_hold_sharpe", ".2f"), "The Sharpe ratio of buy-and-hold.", brief=True),
    Column("As of", lambda row: row["as_of"], "The last bar."),
    Column("Close", lambda row: amount(row["close"], 5), "The last close."),
    Column("Expected", formatted("expected_return", "+.3%"), "The latest forecast's log return.", brief=True),
    Column("Volatility", formatted("volatility", ".2%"), "The forecast volatility of that return."),
)
RANKING = (
    Column(
        "Rank correlation", formatted("rank_correlation", ".4f"), "Spearman's, averaged over dates.", True
    ),
    Column("t", formatted("t", ".1f"), "Its t-statistic, with Newey-West errors.", brief=True),
    Column("From the open", formatted("from_open", ".4f"), "With returns from where an order fills.", True),
    Column("t", formatted("t_from_open", ".1f"), "The t-statistic of that.", brief=True),
    Column("t of lead", formatted("t_vs_no_network", ".1f"), "Of its lead from the open over drift.", True),
)


def ticker_folder(ticker: str) -> str:
    """Never the name of one of the files beside it."""
    taken = PurePath(ticker).suffix.lower() in (".html", ".csv", ".json", ".toml", ".js", ".parquet")
    return folder_name(f"{ticker}/" if taken else ticker)


def score_tables(run: Run, scores: Scores) -> dict[str, Table]:
    """`screen`, of the tickers that ran, `ranking` and `strategies`."""
    assert run.screen is not None
    return {
        "screen": tabulate(run.screen[run.screen["status"] != "failed"], SCREEN, legible),
        "ranking": tabulate(scores.ranking.scores, RANKING),
        "strategies": tabulate(scores.strategies, tables.STRATEGIES, run.label),
    }


def describe(run: Run) -> str:
    """The rule, the dates and the costs."""
    settings, dates = run.settings, run.market.scored
    top = counted(settings.top, "ticker") if settings.top else "tickers"
    sides = f"Long the top {top} and short the bottom" if settings.allow_short else f"The top {top}"
    lean = "" if settings.top else ", as far as the ranking's recent record has earned"
    return (
        f"{sides} by expected return for the risk{lean}. {moment(dates[0])} to {moment(dates[-1])}, from "
        f"{amount(settings.cash)} in cash. Costs are {wording.costs(settings)}. Orders fill at each ticker's "
        "next open."
    )


def report(
    name: str,
    run: Run,
    scores: Scores,
    verdict: Verdict,
    tearsheets: Mapping[str, str],
    settings: Settings,
    folders: Mapping[str, str],
) -> str:
    assert run.screen is not None
    return page.render(
        "overview.html",
        name=name,
        portfolio=scores,
        settings=settings,
        verdict=verdict,
        tables=score_tables(run, scores),
        rule=describe(run),
        rejections=tables.rejections(scores.strategies, run.label),
        failures=run.screen["error"].dropna().to_dict(),
        folders=folders,
        charts={chart.key: chart for chart in _charts(run, scores)},
        tearsheets={run.label(key): file for key, file in tearsheets.items()},
        versions=records.versions(),
    )


def chart_library() -> dict[str, bytes]:
    return {LIBRARY: page.render("library.js").encode()}


def with_shared_charts(report: bytes) -> bytes:
    """A ticker's page, loading the library from the folder above it."""
    inline = b"<script>" + chart_library()[LIBRARY] + b"</script>"
    report = report.replace(inline, f'<script src="../{LIBRARY}"></script>'.encode(), 1)
    return report.replace(b"script-src ", b"script-src 'self' file: ", 1)


def _charts(run: Run, scores: Scores) -> Iterator[Chart]:
    yield equity_chart(run.ledgers, run.label)
    daily, quantiles = scores.ranking.daily, scores.ranking.quantiles
    if daily.empty:
        return
    sums = thinned(daily.fillna(0).cumsum())
    traces = [
        line(label(name), sums[name], colour, zorder=int(name == "lstm"))
        for name, colour in colours(sums).items()
    ]
    yield Chart(
        "ranks",
        "Daily rank correlation, summed",
        "A line climbs while its forecasts put the tickers in the right order, and wanders when they do not.",
        figure(sums.index, traces, {"hoverformat": ".2f"}),
        "half",
    )
    bars = [
        {"type": "bar", "name": name, "y": values(1e4 * quantiles[key]), "marker": {"color": colour}}
        for key, name, colour in (
            ("from_close", "From the close", "#a9c2ee"),
            ("from_open", "From the open", BLUE),
        )
    ]
    yield Chart(
        "quantiles",
        "Return by quantile of the forecast",
        "Mean return over that of all the tickers, before costs. Skill makes the bars rise to the "
        "right, and so does survivorship.",
        figure(
            quantiles.index,
            bars,
            {"ticksuffix": " bp", "hoverformat": ".1f"},
            dtick=1,
            title={"text": "Lowest to highest expected return"},
        ),
        "half",
    )
