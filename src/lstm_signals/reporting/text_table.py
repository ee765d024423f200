"""A frame as a table of text, for the pages and the terminal alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..wording import legible, number


class Column(NamedTuple):
    """`form` is a format such as `+.1%`, or a function of the value. `brief` columns fit a terminal."""

    key: Any
    title: str
    form: str | Callable[[Any], str] = str
    meaning: str = ""
    brief: bool = False

    def cell(self, value: Any) -> Cell:
        text = number(value, self.form) if isinstance(self.form, str) else legible(self.form(value))
        return Cell(text, value if isinstance(value, int | float) and math.isfinite(value) else None)


class Cell(NamedTuple):
    """A column of numbers sorts by `value`."""

    text: str
    value: float | None


class Row(NamedTuple):
    key: Any
    label: str
    cells: list[Cell]
    link: str | None = None


class Table(NamedTuple):
    corner: str
    columns: Sequence[Column]
    rows: list[Row]

    def brief(self) -> Table:
        """Only the columns that fit a terminal."""
        kept = [place for place, column in enumerate(self.columns) if column.brief]
        rows = [row._replace(cells=[row.cells[place] for place in kept]) for row in self.rows]
        return Table(self.corner, [self.columns[place] for place in kept], rows)


def yes_or_no(value: Any) -> str:
    return "yes" if value else "no"


def tabulate(
    frame: pd.DataFrame,
    corner: str,
    columns: Sequence[Column],
    label: Callable[[Any], str] = str,
    link: Callable[[Any], str | None] = lambda _: None,
) -> Table:
    """A row for each of the frame's, named by `label` of its index. Columns that it lacks are left out."""
    columns = [column for column in columns if column.key in frame]
    rows = [
        Row(key, legible(label(key)), [column.cell(row[column.key]) for column in columns], link(key))
        for key, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    return Table(corner, columns, rows)
