"""A result in the terminal, in the page's words and numbers."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from ..evaluation.findings import Verdict
from ..evaluation.wording import legible
from ..reporting import tables
from ..reporting.result import Result

_COLOURS = {"good": "green", "plain": "", "bad": "red", "warning": "yellow"}


def print_result(result: Result, console: Console) -> None:
    """The score tables, the costs, the verdict and the forecast from the last bar."""
    run, scores = result.run, result.scores
    shown, captions = tables.score_tables(run, scores), tables.captions(run, scores)
    always_up = scores.forecast.at["lstm", "always_up"]
    print_paragraph(console, f"{result.name}:", captions["data"], gap=False)

    print_paragraph(console, "Forecasts.", captions["forecast"])
    print_table(console, shown["forecast"])
    baseline = f"Always calling a rise hits {always_up:.1%}. " if always_up >= 0 else ""
    console.print(as_text(console, baseline + tables.NOT_SKILL, "dim"))
    if "spans" in shown:
        print_paragraph(console, "The single fit.", "Only its test span is out of sample.")
        print_table(console, shown["spans"])

    print_paragraph(console, "Strategies.", captions["strategies"])
    print_table(console, shown["strategies"])
    if rejected := tables.rejections(scores.strategies, run.label):
        console.print(as_text(console, rejected, "yellow"))

    for verdict in (result.verdict, *result.verdict.outside.values()):
        print_verdict(console, verdict)
    print_paragraph(console, "Next.", captions["next"])


def print_verdict(console: Console, verdict: Verdict) -> None:
    console.print()
    console.print(as_text(console, verdict.headline, "bold underline"))
    for finding in verdict.findings:
        print_paragraph(console, finding.answer, finding.evidence, _COLOURS[finding.tone])


def print_paragraph(console: Console, lead: str, rest: str, colour: str = "", gap: bool = True) -> None:
    if gap:
        console.print()
    console.print(Text.assemble(as_text(console, lead, f"bold {colour}"), " ", as_text(console, rest)))


def print_table(console: Console, table: tables.Table) -> None:
    """Its brief columns. Where space is short, names fold before numbers are touched."""
    kept = [place for place, column in enumerate(table.columns) if column.brief]
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    grid.add_column(as_text(console, table.corner), overflow="fold", max_width=max(18, console.width - 62))
    for place in kept:
        grid.add_column(as_text(console, table.columns[place].title), justify="right", no_wrap=True)
    for row in table.rows:
        cells = (as_text(console, cell) for cell in (row.label, *(row.cells[place] for place in kept)))
        grid.add_row(*cells, style="bold" if row.name == "lstm" else None)
    console.print(grid)


def as_text(console: Console, text: str, style: str = "") -> Text:
    """Never markup or control codes, and only characters that the console can encode."""
    encoding = console.encoding
    text = legible(text if encoding.startswith("utf") else text.replace("²", "2"))
    return Text(text.encode(encoding, "replace").decode(encoding), style.strip())
