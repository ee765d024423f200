"""Which rows and columns of a table make up each series."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..settings.prices import PriceSettings
from ..wording import counted, printable
from .bars import FIELDS
from .columns import find_roles, known_labels, role_of
from .dates import NOT_A_DATE, looks_dated
from .table import Table, matches, text

_SYMBOL = r"\^?[A-Z0-9][A-Z0-9.=/-]{0,14}"


@dataclass(frozen=True)
class Layout:
    """One series: its rows, its dates, and the columns that its values may be in."""

    table: Table
    dates: dict[str, int]
    columns: list[int]
    close: int | None = None
    """The close, where the table has nothing but a column of closes for each ticker."""


def dated_rows(table: Table, settings: PriceSettings) -> tuple[Table, dict[str, int]]:
    """The table without its empty rows and notes, and its columns of dates, times and tickers."""
    columns = list(table.cells.columns)
    roles = find_roles(table, settings, columns, ("date", "time", "ticker"))
    if "date" not in roles:
        first = table.cells.iloc[:5]
        found = next((c for c in columns if looks_dated(first[c], numbers=False).any()), None)
        if found is None and not any(table.labels):
            raise _no_header(table)
        if found is None:
            raise InputError(
                f"{table.origin} has no date column. {known_labels(table)} Name it with --columns date=NAME."
            )
        roles = {role: column for role, column in roles.items() if column != found} | {"date": found}
    date = roles["date"]
    if not (dated := looks_dated(table.cells[date])).all():
        undated = table.rows(~dated)
        cells = [text(undated.cells[column]) for column in columns]
        numbers = np.any([matches(cells[c], r"\PL*\d\PL*") for c in columns if c != date], axis=0)
        below = np.flatnonzero(~dated) > (np.flatnonzero(dated)[-1] if dated.any() else len(dated))
        # Totals stand below the rows, but a row there that begins like a date is a damaged bar.
        lost = (
            numbers & (~below | matches(cells[date], r".?\d.*|.*\d[-/.]\d.*\d")) & ~matches(cells[0], "#.*")
        )
        undated.refuse(lost, date, NOT_A_DATE)
        table = table.rows(dated)
        if notes := int(np.any([matches(cell, ".+") for cell in cells], axis=0).sum()):
            table = table.noting(f"Skipped {counted(notes, 'row')} without a date, such as notes or totals.")
    if table.cells.empty:
        raise InputError(f"{table.origin} has no dates. {known_labels(table)} See --columns date=NAME.")
    problem = "has too few or too many cells beside it. Complete the row, and quote numbers that hold commas."
    table.refuse(table.cells.index.isin(table.ragged), date, problem)
    return table, roles


def find_series(table: Table, settings: PriceSettings) -> dict[str, Layout]:
    """The layout of each ticker. A table that names no ticker has one, under the empty name."""
    if not any(table.labels) and "close" not in settings.columns:
        raise _no_header(table)
    table, dates = dated_rows(table, settings)
    ticker = dates.pop("ticker", None)
    columns = [c for c in table.cells.columns if c != ticker and c not in dates.values()]
    table = table if table.tickers else _with_affixed_tickers(table, columns)
    if table.tickers:
        names = dict.fromkeys(table.tickers[c] for c in columns if table.tickers[c])
        found = {
            name: Layout(table, dates, [c for c in columns if table.tickers[c] in (name, "")])
            for name in names
        }
    elif ticker is not None:
        cells = text(table.cells[ticker]).to_pandas()
        spellings = {cell: unicodedata.normalize("NFKC", cell).upper() for cell in cells.unique()}
        groups = cells.groupby(cells.map(spellings), sort=False).indices
        if len(groups) > 1:
            table.refuse(cells == "", ticker, "is empty, and the table has several tickers. Fill it in.")
        found = {cells[rows[0]]: Layout(table.rows(rows), dates, columns) for rows in groups.values()}
    else:
        found = {table.labels[c]: Layout(table, dates, columns, c) for c in _closes(table, settings, columns)}
    if len(found) > 1:
        for name, layout in found.items():
            found[name] = replace(
                layout, table=replace(layout.table, origin=f"{table.origin} ({printable(name)})")
            )
    return {printable(name): layout for name, layout in found.items()} or {"": Layout(table, dates, columns)}


def _no_header(table: Table) -> InputError:
    """With the whole answer for the usual order of columns, from the first that holds dates."""
    first = table.cells.iloc[:1]
    start = next((c for c in first if looks_dated(first[c]).all()), 0)
    timed = start + 1 in first and matches(text(first[start + 1]), r"\d\d?:\d\d.*").all()
    roles = ["date", "time"][: 1 + timed]
    left = len(table.labels) - start - len(roles)
    roles += FIELDS[:left] if left >= 4 else ["close"]
    example = " ".join(f"{role}={number}" for number, role in enumerate(roles, start + 1))
    return InputError(
        f"{table.origin} has no header. Number its columns from 1; in the usual order, that is"
        f" --columns {example}"
    )


def _closes(table: Table, settings: PriceSettings, columns: list[int]) -> list[int]:
    """The columns of a table that has one per ticker. Other unknown names are not guessed at."""
    labels = {
        c: table.labels[c] for c in columns if table.labels[c] and table.labels[c] not in settings.inputs
    }
    picked = {name.upper() for name in settings.ticker}
    symbols = [c for c, label in labels.items() if re.fullmatch(_SYMBOL, label) or label.upper() in picked]
    # C, O and V are tickers too, so one such letter among other symbols is no role.
    roles = [label for label in labels.values() if role_of(label) in (*FIELDS, "adj_close")]
    named = (
        any(len(label) > 1 for label in roles)
        or {"O", "H", "L", "C"} <= set(roles)
        or roles == [*labels.values()]
    )
    if named or "close" in settings.columns or not (picked or len(symbols) == len(labels)):
        return []
    return symbols


def _with_affixed_tickers(table: Table, columns: list[int]) -> Table:
    """Labels such as AAPL.Close or Close_AAPL, taken apart."""
    if any(role_of(table.labels[c]) in ("close", "adj_close") for c in columns):
        return table
    labels, tickers = list(table.labels), [""] * len(table.labels)
    for column in columns:
        for pattern in (
            rf"(?P<ticker>{_SYMBOL})[._ ](?P<label>.+)",
            rf"(?P<label>.+?)[._ ](?P<ticker>{_SYMBOL})",
        ):
            match = re.fullmatch(pattern, table.labels[column][:60])
            if match and len(match["label"]) > 1 and role_of(match["label"]):
                labels[column], tickers[column] = match["label"], match["ticker"]
    return replace(table, labels=labels, tickers=tickers) if sum(map(bool, tickers)) > 1 else table
