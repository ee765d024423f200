"""`lstm-signals score`: how the forecasts in a log turned out."""

import argparse
import math
from collections.abc import Iterator

from ..errors import InputError
from ..evaluation.significance import FEWEST_OUTCOMES, LEVEL, detectable_correlation
from ..evening import log
from ..evening.track_record import TrackRecord, track_record
from ..reporting.records import as_json
from ..reporting.text_table import Column, tabulate
from ..settings import Settings, as_settings
from ..universe.pool import refuse_if_none
from ..wording import counted, listing, moment, p_value
from .forecast import load_and_forecast
from .printing import Printer
from .progress import report_failures
from .repairs import noted_sources

_LABELS = {"log": "The log", "no_change": "No change", "backtest": "Earlier backtest"}
_COLUMNS = (
    Column("n", "Rows", ".0f", brief=True),
    Column("rmse", "Typical error", ".3%", brief=True),
    Column("rmse_vs_naive", "Error ratio", ".4f", brief=True),
    Column("hit_rate", "Hit rate", ".1%", brief=True),
    Column("correlation", "Correlation", "+.3f", brief=True),
    Column("band_coverage", "In band", ".1%", brief=True),
)


def run(settings: Settings, options: argparse.Namespace) -> int:
    rows = log.read(options.log)
    if rows.empty:
        raise InputError(f"{options.log} has no rows yet. Add some with forecast --log.")
    settings = as_settings(log.logged_settings(rows, settings))
    tickers = rows["ticker"].unique().tolist()
    loaders = noted_sources(settings)
    if not loaders.keys() & set(tickers):
        raise InputError(f"The log is of {listing(tickers)}, but the prices are of {listing(list(loaders))}.")
    pool, found, failures = load_and_forecast(loaders, settings, options)
    refuse_if_none(found, failures)
    record = track_record(rows, pool, found)

    if options.json:
        scores = {"scores": record.scores.to_dict("index"), "in_line": record.in_line}
        text = " ".join(part for finding in _findings(record) for part in finding)
        print(as_json(vars(record) | scores | {"text": text}).decode(), end="")
    else:
        printer = Printer()
        dates = f"{moment(rows['as_of'].min())} to {moment(rows['as_of'].max())}"
        waiting = f"{record.pending:,} not yet followed by a close" if record.pending else "all closed"
        about = (
            f"{counted(record.rows, 'forecast')} of {counted(len(tickers), 'ticker')}, {dates}, {waiting}."
        )
        printer.paragraph(f"{options.log.name}:", f"{about} Errors are in log returns.")
        printer.table(tabulate(record.scores, "Forecasts", _COLUMNS, _LABELS.__getitem__))
        for finding in _findings(record):
            printer.paragraph(*finding)
    return report_failures(failures)


def _findings(record: TrackRecord) -> Iterator[tuple[str, str]]:
    """Each answer, with its evidence."""
    if record.in_line is None:
        short = "log" if record.outcomes < FEWEST_OUTCOMES else "backtest before the log"
        reason = f"The {short} has fewer than {FEWEST_OUTCOMES} dates with separate outcomes."
        yield "It is too early to say whether the log is in line with the backtest.", reason
    else:
        evidence = (
            f"The chance of doing this badly by luck is {p_value(record.errors_p_value)} for its errors, "
            f"and {p_value(record.band_p_value)} for the closes within its band."
        )
        if record.in_line:
            yield "The log is in line with the backtest.", evidence
        else:
            yield "The log is not in line with the backtest: it has done worse.", evidence
    if not math.isnan(record.p_value):
        beat = record.p_value < LEVEL and record.scores["rmse_vs_naive"]["log"] < 1
        evidence = (
            f"The test gives {p_value(record.p_value)}. With one ticker, this many dates are likely "
            f"to reveal only a correlation above {detectable_correlation(record.outcomes):.2f}."
        )
        yield (
            f"It has {'beaten' if beat else 'not been shown to beat'} no change.",
            evidence,
        )
    for count, answer, evidence in (
        (record.late, "logged after the outcome", "Such rows are a backtest, and no track record."),
        (
            record.changed,
            "not what the backtest now gives",
            "The prices, the settings or the release have changed.",
        ),
        (record.unmatched, "left out", "The prices have no bar for that ticker and date."),
    ):
        if count:
            yield f"{counted(count, 'row')} {'was' if count == 1 else 'were'} {answer}.", evidence
