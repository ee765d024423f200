"""Numbers as people write them: either decimal mark, grouping, currencies and scales such as 51.3M."""

from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .table import LETTER, Table, matches, text

MISSING = r"|null|nan|<?na>?|#?n/?[ad]|n\.[ad]\.|none|\.|[-–\x{2014}]+"
_SCALES = {"k": 3, "tsd": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "md": 9, "mrd": 9, "t": 12, "%": -2}
_SAMPLE = 500


def _pattern(decimal: str) -> str:
    group = "[ '’" + ("," if decimal == "." else ".") + "]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    digits = rf"{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+"
    scale = "|".join(_SCALES)
    return rf"(?P<sign>[-+]?) ?(?P<digits>{digits})(?:(?P<power>e[-+]?\d+)| ?(?P<scale>{scale}))?"


@cache
def _currency() -> str:
    from babel.numbers import list_currencies

    return rf" ?(?:[A-Z]{{0,2}}\p{{Sc}}|{'|'.join(sorted(list_currencies()))}|kr\.?|Rs\.?|zł|Kč) ?"


def _tidy(texts: pa.Array) -> pa.Array:
    """Without a currency, and with every way to write a negative number as a leading minus."""
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    texts = pc.replace_substring_regex(texts, r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
    if matches(texts, rf".*(?:\p{{Sc}}|{LETTER}{LETTER}).*").any():
        texts = pc.replace_substring_regex(texts, rf"^([-+]?){_currency()}|{_currency()}$", r"\1")
    return texts


def _written(cells: pd.Series) -> pd.Series:
    """Only the cells that are text; the rest are blanked. A spreadsheet's column can mix the two."""
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        return pd.Series("", cells.index)
    if cells.dtype == object:
        return cells.where([type(cell) is bool or not pd.api.types.is_number(cell) for cell in cells], "")
    return cells


def decimal_mark(table: Table, columns: list[int], prices: list[int]) -> str:
    """The one decimal mark of these columns, as shown by the cells that can be read in only one way."""
    for part in (table.rows(slice(_SAMPLE)), table):
        # All columns at once, because compiling a pattern takes longer than matching a sample.
        tidy = _tidy(pa.concat_arrays([text(_written(part.cells[column])) for column in columns]))
        fits = {mark: matches(tidy, _pattern(mark)).reshape(len(columns), -1) for mark in ".,"}
        if (fits["."] != fits[","]).any():
            return "." if fits["."].sum() >= fits[","].sum() else ","
    texts = {column: tidy.slice(at * len(table.cells), len(table.cells)) for at, column in enumerate(columns)}
    commas = any(matches(texts[column], ".*,.*").any() for column in prices)
    points = any(matches(texts[column], r".*\..*").any() for column in prices)
    for column, numeric in zip(columns, fits["."], strict=True):
        # Between separating commas, a point is a decimal point.
        marks = "[.,]" if table.separator != "," or commas else None if points else "[,]"
        if marks:
            problem = "could have decimals or thousands. Give --decimal point or --decimal comma."
            table.refuse(numeric & matches(texts[column], f".*{marks}.*"), column, problem)
    return "."


def read_numbers(table: Table, column: int, decimal: str, *, percent: bool = False) -> np.ndarray:
    """A column as float64, NaN where it is empty. Anything else that is not a number is refused."""
    cells = table.cells[column]
    if pd.api.types.is_any_real_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan, copy=True)
    else:
        written = _written(cells)
        values = _parse(table, column, text(written), decimal, percent)
        if cells.dtype == object:
            typed = pd.to_numeric(cells.where(written.eq("")), errors="coerce").to_numpy(float)
            values = np.where(np.isnan(values), typed, values)
    table.refuse(np.isinf(values), column, "is not a finite number. Correct or empty the cell.")
    return values


def _parse(table: Table, column: int, texts: pa.Array, decimal: str, percent: bool) -> np.ndarray:
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return _floats(texts)
    texts = pc.utf8_lower(_tidy(texts))
    good = matches(texts, _pattern(decimal)) & (percent | ~matches(texts, ".*%"))
    mark = "point" if decimal == "." else "comma"
    problem = f"is not a number with a decimal {mark}. Correct or empty the cell, or see --decimal."
    table.refuse(~good & ~matches(text(_written(table.cells[column])), MISSING), column, problem)
    texts = pc.replace_substring_regex(
        pc.if_else(good, texts, ""), "[ '’" + ".,".replace(decimal, "") + "]", ""
    )
    texts = pc.replace_substring(texts, decimal, ".")
    # As an exponent, a scale is exact: 51.3M is 51300000, where 51.3 * 1e6 need not be.
    if matches(texts, r".*[a-z%]").any():
        for scale, power in _SCALES.items():
            texts = pc.replace_substring_regex(texts, rf"([\d.]){scale}$", rf"\1e{power}")
    return _floats(texts)


def _floats(texts: pa.Array) -> np.ndarray:
    return np.array(pc.cast(pc.if_else(pc.equal(texts, ""), "nan", texts), pa.float64()))
