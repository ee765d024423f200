"""A result in the terminal, in the page's words and numbers. The summary comes last, to stay in view."""

from ..reporting import briefing, tables
from ..reporting.result import Result
from ..wording import moment
from .printing import Printer

MOST_TICKERS = 30


def print_result(result: Result, printer: Printer) -> None:
    run, scores = result.run, result.scores
    printer.paragraph(f"{result.name}:", briefing.bars(run))
    if run.portfolio:
        screen = tables.screen(result.screen, {})
        more = f" screen.csv has all {len(screen.rows)}." if len(screen.rows) > MOST_TICKERS else ""
        printer.paragraph("Tickers.", f"Each on its own, with the strongest evidence of skill first.{more}")
        printer.table(screen._replace(rows=screen.rows[:MOST_TICKERS]))
        printer.paragraph("Ranking.", "How well each date's order of the tickers matched their next returns.")
        printer.table(tables.forecasts(run, scores))
    else:
        printer.paragraph("Forecasts.", briefing.scored(run))
        printer.table(tables.forecasts(run, scores))
        printer.line("An error ratio below 1 beats repeating the last close. A high R² is not skill.", "dim")
        if spans := tables.spans(scores):
            printer.paragraph("The single fit.", "Only the bars of its test span were new to it.")
            printer.table(spans)
    if inputs := tables.inputs(run):
        printer.paragraph("Extra inputs.")
        printer.table(inputs)
    printer.paragraph("Strategies.", briefing.terms(run))
    printer.table(tables.strategies(run, scores))

    for verdict in (*result.verdict.outside.values(), result.verdict):
        printer.verdict(verdict.headline, (one for one in verdict.findings if one.topic != "power"))
    for position in briefing.positions(run):
        lead = f"{position.whose}, on {moment(run.market.dates[-1])}: {position.held}."
        printer.paragraph(lead, f"{position.detail} {position.orders}")
    if not run.portfolio:
        printer.paragraph("Next.", briefing.forecast(run))
