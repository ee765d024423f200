"""Text files, workbooks, Parquet and Feather files and frames, each read into a table of cells."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..settings.prices import PriceSettings
from ..wording import printable
from .columns import GIVE_ENCODING, header_score
from .header import SEARCHED_ROWS, Header, find_header
from .table import TEXT, Table, check_size
from .workbooks import read_sheets

MAX_BYTES = 2 * 10**9
SUFFIXES = {f".{kind}" for kind in "csv tsv txt xlsx xls ods parquet feather zip gz bz2 xz".split()}  # noqa: SIM905
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # any byte-order mark decides; odd-looking text is no fault


def read_file(path: Path, settings: PriceSettings) -> Table:
    """The kind of file is told from its content, because exports are often misnamed."""
    origin = printable(path.name)
    try:
        if not path.is_file():
            raise InputError(f"There is no file {printable(str(path))}.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{origin} has {size:,} bytes; the limit is {MAX_BYTES:,}. Use fewer bars.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror}.") from None
    try:
        content = _unpacked(_unpacked(content, origin), origin)  # a packed workbook is an archive too
        if content.startswith((_ZIP, _OLD_EXCEL)):
            return _read_workbook(content, origin, settings)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot unpack {origin}: {printable(str(error))}. Get a new copy.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin} unpacks to more than the limit of {MAX_BYTES:,} bytes. Use fewer bars.")
    if content.startswith((b"PAR1", b"ARROW1")):
        return _read_arrow(content, origin, settings)
    return _read_text(content, origin, settings)


def series_name(path: Path) -> str:
    """A file's name without its suffixes: BRK.B from BRK.B.csv.gz."""
    stem = Path(path.stem)
    return printable(stem.stem if stem.suffix.lower() in SUFFIXES else stem.name)


def _unpacked(content: bytes, origin: str) -> bytes:
    """The one file in an archive. Anything else, a workbook too, stays as it is."""
    for magic, packer in _PACKERS.items():
        if content.startswith(magic):
            return bytes(packer.open(io.BytesIO(content)).read(MAX_BYTES + 1))
    if not content.startswith(_ZIP):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
        raise InputError(f"{origin} unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}. Use fewer bars.")
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return content
    if len(names) != 1:
        raise InputError(f"{origin} holds {len(names)} files. Unpack it, and give the folder or one of them.")
    return archive.read(names[0])


def read_frame(frame: pd.DataFrame | pd.Series, origin: str, settings: PriceSettings) -> Table:
    """The index becomes the first columns, and of two levels of labels one holds the tickers."""
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise InputError(f"Prices must be a pandas DataFrame or Series, not {type(frame).__name__}.")
    check_size(len(frame), origin)
    if frame.empty:
        raise InputError(f"There are no rows in {origin}. yfinance returns none when a download fails.")
    frame = frame.to_frame("close") if isinstance(frame, pd.Series) else frame
    levels = [[str(label).strip() for label in level] for level in frame.columns.to_frame().T.to_numpy()]
    labels, *tickers = sorted(levels, key=lambda level: -header_score(level, settings))
    index = frame.index.to_frame()
    if isinstance(frame.index, pd.RangeIndex):
        index = index.iloc[:, :0]
    names = [str(name or "") for name in frame.index.names][: index.shape[1]]
    cells = pd.concat([part.reset_index(drop=True) for part in (index, frame)], axis=1, ignore_index=True)
    cells.attrs = {}
    for column, dtype in enumerate(cells.dtypes):
        if isinstance(dtype, pd.PeriodDtype):
            cells[column] = cells[column].dt.end_time.dt.normalize()
    over = [""] * len(names) + tickers[0] if tickers else []
    if over:  # reset_index() puts the date's label on the upper level, whichever that is
        labels = [label or ticker for label, ticker in zip(labels, tickers[0], strict=True)]
    cells.index += 1
    return Table(origin=origin, cells=cells, labels=names + labels, tickers=over, place="row")


def _no_table(origin: str) -> InputError:
    return InputError(
        f"{origin} has no rows of dates and values in its first {SEARCHED_ROWS} lines. It should be a table"
        " with commas, semicolons or tabs between cells, a workbook or a Parquet file. If it is such a table,"
        f" {GIVE_ENCODING}"
    )


def _read_arrow(content: bytes, origin: str, settings: PriceSettings) -> Table:
    from pyarrow.dataset import IpcFileFormat, ParquetFileFormat

    kind, form = ("Parquet", ParquetFileFormat) if content.startswith(b"PAR1") else ("Feather", IpcFileFormat)
    try:
        file = form().make_fragment(pa.BufferReader(content))
        check_size(file.count_rows(), origin)
        frame = file.to_table().to_pandas()
    except InputError:
        raise
    except Exception as error:  # damage surfaces as many kinds of error
        raise InputError(f"{origin} is a damaged {kind} file: {printable(str(error))}") from None
    return read_frame(frame, origin, settings)


def _read_workbook(content: bytes, origin: str, settings: PriceSettings) -> Table:
    sheets = read_sheets(content, origin)
    headers = {
        name: header
        for name, rows in sheets.items()
        if (header := find_header([list(map(str, row)) for row in rows[:SEARCHED_ROWS]], settings))
    }
    if not headers:
        raise _no_table(origin)
    name = max(headers, key=lambda name: headers[name].likelihood[0])
    header = headers[name]
    lines = range(header.body + 1, len(sheets[name]) + 1)
    cells = pd.DataFrame(sheets[name][header.body :], lines, dtype=object).iloc[:, : len(header.labels)]
    table = Table(
        origin=origin, cells=cells, labels=header.labels, tickers=header.tickers, place="row", separator=""
    )
    return (
        table.noting(f"Read the sheet {name!r}, of {len(headers)} with tables.")
        if headers.keys() - {name}
        else table
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that a stray quotation mark in a title cannot swallow the header."""
    limit = csv.field_size_limit()
    return [
        next(csv.reader([line[:limit]], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def decode(content: bytes, encoding: str | None) -> str | None:
    from charset_normalizer import from_bytes

    if not encoding:
        match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100).best()
        return None if match is None else str(match)
    try:
        return content.decode(encoding)
    except UnicodeError:
        return None


def _read_text(content: bytes, origin: str, settings: PriceSettings) -> Table:
    check_size(max(content.count(b"\n"), content.count(b"\r")) - 1, origin)
    if (decoded := decode(content, settings.encoding)) is None:
        tried = printable(settings.encoding or "UTF-8, UTF-16 or Windows-1252")
        raise InputError(f"{origin} is not text in {tried}. Save it as CSV in UTF-8, or {GIVE_ENCODING}")
    decoded = decoded.removeprefix("\ufeff")
    if "\r" in decoded:
        decoded = re.sub(r"\r+\n|\r", "\n", decoded.replace("\r\n", "\n"))
    lines = [line[0] for line in islice(re.finditer(r".*\n|.+", decoded), SEARCHED_ROWS)]
    headers = {
        separator: header
        for separator in ",;\t|"
        if any(separator in line for line in lines)
        and (header := find_header(_split(lines, separator), settings))
    }
    if not headers:
        raise _no_table(origin)
    separator = max(headers, key=lambda separator: headers[separator].likelihood)
    header = headers[separator]
    body = decoded[sum(map(len, lines[: header.body])) :]
    cells, ragged = _read_body(
        body, separator, header, len(_split([lines[header.body]], separator)[0]), origin
    )
    return Table(
        origin=origin,
        cells=cells,
        labels=header.labels,
        tickers=header.tickers,
        separator=separator,
        ragged=ragged,
    )


def _read_body(
    body: str, separator: str, header: Header, width: int, origin: str
) -> tuple[pd.DataFrame, list[int]]:
    """The cells as text, by line, and the lines whose cells do not fit the header."""
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[row.number + header.body] = row.text.replace("\n", " ")
        return "skip"

    names, content = [str(column) for column in range(width)], body.encode()
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        ).to_pandas(types_mapper=lambda _: TEXT)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"Cannot read {origin} as a table: {printable(str(error))}") from None
    records = len(cells) + len(odd)
    if '"' in body and records <= body.rstrip("\n").count("\n"):
        _check_quotes(body, separator, width, header.body + 1, origin)
    lines = np.arange(records) + header.body + 1
    cells = cells.set_axis(range(width), axis=1).set_axis(np.delete(lines, [n - lines[0] for n in odd]))

    labelled = len(header.labels)
    rows = dict(zip(odd, _split(list(odd.values()), separator), strict=True))
    ragged = [
        n for n, row in rows.items() if len(row) < min(width, labelled) or "".join(row[labelled:]).strip()
    ]
    for column in range(labelled, width):
        ragged += cells.index[cells[column].str.strip() != ""].tolist()
    if rows:
        others = pd.DataFrame(
            [(row + [""] * labelled)[:labelled] for row in rows.values()], list(rows), dtype=TEXT
        )
        cells = pd.concat([cells, others]).sort_index()
    return cells.reindex(columns=range(labelled)), ragged


def _check_quotes(body: str, separator: str, width: int, first: int, origin: str) -> None:
    """A quoted cell may span lines, but not lines that are rows themselves."""
    opened = None
    for number, line in enumerate(body.split("\n"), first):
        if opened and line.count(separator) >= width - 1:
            raise InputError(f"{origin}, line {opened}: a quotation mark is not closed. Close or remove it.")
        if line.count('"') % 2:
            opened = None if opened else number


def files_in(paths: tuple[Path, ...]) -> list[Path]:
    """The files that `csv` names, with a folder standing for the files of prices in it."""
    files = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
            files.append(path)
        elif found := [p for p in sorted(path.glob("[!.~]*")) if p.suffix.lower() in SUFFIXES]:
            files += found
        else:
            raise InputError(f"The folder {printable(str(path))} has no {', '.join(sorted(SUFFIXES))} files.")
    return list(dict.fromkeys(files))
