"""A frame as CSV, through Arrow, which formats numbers many times faster than pandas does."""

import io
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def as_csv(frame: pd.DataFrame) -> bytes:
    """With its index. Numbers read back to the bit, and no text can run as a spreadsheet formula."""
    names = [frame.index.name or "", *frame]
    columns = [frame.index.to_series(), *(one for _, one in frame.items())]
    header = pa.table([[_text(name)] for name in names], names=list(map(str, range(len(names)))))
    return _lines(header) + _lines(pa.table(list(map(_cells, columns)), names=header.column_names))


def inert(text: Any) -> Any:
    """With a leading apostrophe, if a spreadsheet would run it."""
    runs = isinstance(text, str) and text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{text}" if runs else text


def _lines(table: pa.Table) -> bytes:
    try:
        csv.write_csv(
            table, file := io.BytesIO(), csv.WriteOptions(include_header=False, quoting_style="none")
        )
    except pa.ArrowInvalid:  # a cell needs quotes, and Arrow quotes every cell or none
        csv.write_csv(table, file := io.BytesIO(), csv.WriteOptions(include_header=False))
    return file.getvalue()


def _cells(column: pd.Series) -> pa.Array:
    if pd.api.types.is_float_dtype(column):
        numbers = column.to_numpy(float)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 1e10)  # larger ones get an exponent
        texts = pa.array(numbers, from_pandas=True).cast(pa.string())
        return pc.binary_join_element_wise(texts, pc.if_else(whole, ".0", ""), "") if whole.any() else texts
    if pd.api.types.is_datetime64_dtype(column):
        dates = pd.DatetimeIndex(column.dropna())
        unit = pa.date32() if dates.is_normalized else pa.timestamp("us" if dates.microsecond.any() else "s")
        return pa.array(column).cast(unit, safe=False).cast(pa.string())
    codes, distinct = pd.factorize(column)
    return pa.array(map(_text, distinct), pa.string()).take(pa.array(codes, mask=codes < 0))


def _text(value: Any) -> str:
    # A file's name can hold bytes that are not text.
    return str(inert(value)).encode(errors="replace").decode()
