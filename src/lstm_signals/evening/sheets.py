"""A small CSV file with known column names, which a person or a spreadsheet may have written."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..prices.files import decode
from ..prices.table import Table, text
from ..wording import printable


def read_sheet(path: Path, names: Sequence[str]) -> Table:
    """The cells under these names, in this order, as trimmed text by line. Empty lines are left out."""
    origin = printable(str(path))
    try:
        content = (decode(path.read_bytes(), None) or "").removeprefix("\ufeff")
        for separator in ",;\t|":
            rows = list(csv.reader(io.StringIO(content, None), delimiter=separator, skipinitialspace=True))
            for number, row in enumerate(rows, 1):
                labels = [cell.strip().lower() for cell in row]
                if all(labels.count(name) == 1 for name in names):
                    body = _body(rows[number:], number + 1, len(labels), origin)
                    cells = {n: text(body[labels.index(name)]).to_pylist() for n, name in enumerate(names)}
                    frame = pd.DataFrame(cells, body.index, dtype=object)
                    return Table(origin=origin, cells=frame, labels=list(names), separator=separator)
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror}.") from None
    except csv.Error:
        raise InputError(f"{origin} is not a table. Save it as CSV in UTF-8.") from None
    raise InputError(f"{origin} needs a header with the columns {', '.join(names)}.")


def _body(rows: list[list[str]], first: int, width: int, origin: str) -> pd.DataFrame:
    lines = {number: row for number, row in enumerate(rows, first) if "".join(row).strip()}
    for number, row in lines.items():
        if "".join(row[width:]).strip():
            raise InputError(
                f"{origin}, line {number} has more cells than the header. Write 1000, not 1,000."
            )
    return pd.DataFrame(list(lines.values()), list(lines), dtype=object).reindex(columns=range(width))
