"""The sheets of a workbook, as rows of cells.

A sheet is read into a rectangle that reaches its farthest cell, so one stray cell can cost gigabytes. That
cell is looked for first.
"""

import io
import re
import zipfile
from typing import Any

from ..errors import InputError

MAX_CELLS = 20_000_000
_SPARE_CELLS = 500_000
"""A sheet may have this many cells, and one more for each byte that describes it."""


def read_sheets(content: bytes, origin: str) -> dict[str, list[list[Any]]]:
    size = len(content)
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        size = sum(member.file_size for member in archive.infolist())
        for name in archive.namelist():
            if re.search(r"(?i)sheets/[^/]*\.xml$", name):
                _check(*_excel_extent(archive.read(name)), size, origin)
            elif name == "content.xml":
                for sheet in archive.read(name).split(b"<table:table ")[1:]:
                    _check(*_open_document_extent(sheet), size, origin)

    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = cells.end or (0, 0)
            _check(last_row + 1, last_column + 1, size, origin)  # the old binary format, which is smaller
            sheets[name] = cells.to_python(False)
    except CalamineError:
        raise InputError(f"{origin} is not a readable workbook. Save it again, or as CSV.") from None
    return sheets


def _excel_extent(sheet: bytes) -> tuple[int, int]:
    filled = re.findall(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})\b[^<>]*(?<!/)>""", sheet)
    letters = max({column for column, _ in filled}, key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
    return max((int(row) for _, row in filled), default=0), width


def _open_document_extent(sheet: bytes) -> tuple[int, int]:
    """Cells have no addresses here; a row or a cell says how often it is repeated."""
    row = column = height = width = 0
    for kind, attributes in re.findall(rb"<table:(?:covered-)?table-(row|cell)([\s/>][^<>]*)", sheet):
        repeats = int(match[1]) if (match := re.search(rb'-repeated="(\d{1,18})', attributes)) else 1
        row, column = (row + repeats, 0) if kind == b"row" else (row, column + repeats)
        if b"value-type" in attributes:
            height, width = row, max(width, column)
    return height, width


def _check(height: int, width: int, size: int, origin: str) -> None:
    if height * width > (limit := min(MAX_CELLS, _SPARE_CELLS + size)):
        raise InputError(
            f"{origin} has a sheet that reaches row {height:,} and column {width:,}; at its size, the"
            f" limit is {limit:,} cells. Delete any stray cell, or save the prices as CSV."
        )
