"""The pages' paragraphs, tables and findings, in a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from ..evaluation.findings import Finding
from ..reporting.text_table import Table
from ..wording import legible

_COLOURS = {"good": "green", "neutral": "", "bad": "red", "warning": "yellow"}


class Printer:
    """Puts a blank line between paragraphs."""

    def __init__(self, console: Console | None = None) -> None:
        self._console, self._begun = console or Console(), False

    def line(self, text: str, style: str = "") -> None:
        self._console.print(self._text(text, style))

    def paragraph(self, lead: str, rest: str = "", colour: str = "") -> None:
        if self._begun:
            self._console.print()
        self._begun = True
        self._console.print(
            Text.assemble(self._text(lead, f"bold {colour}".strip()), self._text(f" {rest}".rstrip()))
        )

    def table(self, table: Table) -> None:
        """Its brief columns. Where space is short, names fold before numbers are touched."""
        table = table.brief()
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        grid.add_column(self._text(table.corner), overflow="fold")
        for column in table.columns:
            grid.add_column(
                Text("\n").join(map(self._text, column.title.rsplit(" ", 1))), justify="right", no_wrap=True
            )
        for row in table.rows:
            cells = map(self._text, (row.label, *(cell.text for cell in row.cells)))
            grid.add_row(*cells, style="bold" if row.key == "lstm" else None)
        self._console.print(grid)

    def verdict(self, headline: str, findings: Iterable[Finding], evidence: bool = False) -> None:
        """The answers, with their `evidence` only where no page holds it."""
        self.paragraph(headline)
        grid = Grid.grid(padding=(0, 1))
        for finding in findings:
            grid.add_row("-", self._text(finding.answer, _COLOURS[finding.tone]))
            if evidence:
                grid.add_row("", self._text(finding.evidence, "dim"))
        self._console.print(grid)

    def _text(self, text: str, style: str = "") -> Text:
        return as_text(self._console, text, style)


def as_text(console: Console, text: str, style: str = "") -> Text:
    """Never markup or control codes, and only characters that the console can encode."""
    encoding = console.encoding
    text = legible(text if encoding.startswith("utf") else text.replace("²", "2"))
    return Text(text.encode(encoding, "replace").decode(encoding), style)
