"""Cells under a header, from any source, which remember where they came from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..wording import printable

MAX_ROWS = 10_000_000
TEXT = pd.StringDtype("pyarrow")
"""Unlike `str` in pandas 2, it keeps a missing cell missing, and makes no Python object for each cell."""
LETTER = r"[A-Za-z\x{c0}-\x{1fff}\x{3040}-\x{d7af}]"
"""The alphabets from Latin to Hangul. Unicode's own class takes longer to compile than a file to read."""
PADDING = " \t\r\n\"'\u00a0\u202f\u200b\u200e\u200f\ufeff"


@dataclass(frozen=True, kw_only=True)
class Table:
    origin: str
    """What messages call the table: a file's name, say."""
    cells: pd.DataFrame
    """Columns are numbered from 0. The index holds what `place` calls each row, usually its line."""
    labels: list[str]
    tickers: list[str] = field(default_factory=list)
    """The ticker over each column, where the header has a row of them."""
    place: str = "line"
    separator: str = ","
    ragged: list[int] = field(default_factory=list)
    """Lines with too few or too many cells: harmless in a note, but not in a bar."""
    offsets: list[float] = field(default_factory=list)
    """How many hours its intraday times are ahead of UTC, in each season, where that is known."""
    repairs: tuple[str, ...] = ()

    def rows(self, which: Any) -> Self:
        return replace(self, cells=self.cells.iloc[which])

    def noting(self, repair: str) -> Self:
        return replace(self, repairs=(*self.repairs, repair))

    def refuse(self, wrong: Any, column: int, problem: str) -> None:
        """Stop at the first row for which `wrong` is true, if there is one."""
        if np.any(wrong):
            cell = self.cells[column].iloc[[int(np.argmax(wrong))]]
            label = printable(self.labels[column]) or f"column {column + 1}"
            value = text(cell)[0].as_py()[:40]
            raise InputError(f"{self.origin}, {self.place} {cell.index[0]}: {label} {value!r} {problem}")


def text(cells: pd.Series) -> pa.Array:
    """Cells as trimmed text; a missing one is empty."""
    array = pa.chunked_array(pa.array(cells.astype(TEXT), pa.large_string())).combine_chunks()
    return pc.utf8_trim(array.fill_null(""), PADDING)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match the whole pattern, in any case."""
    return np.asarray(pc.match_substring_regex(texts, f"(?is)^(?:{pattern})$"))


def check_size(rows: int, origin: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{origin} has {rows:,} rows; the limit is {MAX_ROWS:,}. Use fewer or longer bars.")
