"""A file of dated columns that are not bars, such as extra inputs or a user's forecasts."""

import os
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..settings.prices import PriceSettings
from ..wording import printable
from .cleaning import decimal_of, in_order, read_dates
from .dates import looks_dated
from .files import read_file
from .layout import dated_rows
from .numbers import read_numbers
from .table import matches, text


def read_dated_table(path: str | os.PathLike[str], settings: PriceSettings) -> pd.DataFrame:
    """Every named column of a file that holds numbers, oldest first, on a naive index `date`."""
    # --columns describes the file of prices.
    settings = settings.model_copy(update={"columns": {"ticker": ""}, "inputs": ()})
    table, roles = dated_rows(read_file(Path(path), settings), settings)
    columns = [
        column
        for column, label in enumerate(table.labels)
        if label and column not in roles.values() and _holds_numbers(table.cells[column])
    ]
    labels = [printable(table.labels[column]) for column in columns]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"{table.origin} needs columns of numbers beside its dates, each with its own name.")
    decimal = decimal_of(table, columns, columns, settings)
    table, dates = read_dates(table, roles, settings)
    frame = pd.DataFrame({column: read_numbers(table, column, decimal) for column in columns}, dates)
    frame = in_order(table, frame, None)[1].set_axis(labels, axis=1)
    frame.attrs = {"utc_offsets": table.offsets}
    return frame


def _holds_numbers(cells: pd.Series) -> bool:
    return bool((matches(text(cells), r"(?:\pL{3} )?\PL*\d.*") & ~looks_dated(cells, numbers=False)).any())
