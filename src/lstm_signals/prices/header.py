"""Finding the header among a file's first rows: below titles, and spread over several rows."""

import re
from dataclasses import dataclass

import pandas as pd

from ..settings.prices import PriceSettings
from .columns import header_score, role_of
from .dates import looks_dated
from .table import PADDING, TEXT

SEARCHED_ROWS = 200
_VALUE = re.compile(r"[^\w]{0,3}\d[\d\s.,:;/'+-]*")


@dataclass(frozen=True)
class Header:
    labels: list[str]
    tickers: list[str]
    body: int
    """The position of the first row of values."""
    likelihood: tuple[int, int, int]
    """Greater for a likelier reading, when one file can be split into rows in several ways."""


def find_header(rows: list[list[str]], settings: PriceSettings) -> Header | None:
    """The row above some values that names the most roles, joined with the header rows beside it."""
    rows = [[cell.strip(PADDING) for cell in row] for row in rows]
    flat = pd.Series([cell for row in rows for cell in row[:20]], dtype=TEXT)
    flags = iter(looks_dated(flat, numbers=False).tolist())
    dated = [sum(next(flags) for _ in row[:20]) > 0 for row in rows]
    valued = [
        has_date or (any(map(_VALUE.fullmatch, row)) and not header_score(row[:3], settings))
        for row, has_date in zip(rows, dated, strict=True)
    ]
    filled = [sum(map(bool, row)) for row in rows]
    best, lines = None, range(len(rows))
    for top in lines:
        body = next((i for i in lines[top:] if valued[i] and filled[i] > 1 - dated[i]), None)
        if body is None or valued[top] or len(rows[top]) < 2 or not filled[top]:
            continue
        # A note below the first rows of a file without a header is no header.
        score = header_score(rows[top], settings)
        if score < 2 and sum(dated[:top]) > 3:
            continue
        likelihood = (score, min(filled[top], filled[body]), -abs(len(rows[top]) - len(rows[body])))
        if best is None or likelihood > best[0]:
            best = likelihood, top, body
    if best is None:
        body = next((i for i in lines if valued[i] and filled[i] > 1), None)
        return None if body is None else Header([""] * len(rows[body]), [], body, (0, 0, len(rows[body])))
    likelihood, top, body = best
    width = max(i + 1 for i, label in enumerate(rows[top]) if label)
    above = [rows[top - 1]] if top and not valued[top - 1] else []
    near = [(row + [""] * width)[:width] for row in [*rows[top + 1 : body], *above]]
    labels, tickers = _join(rows[top][:width], near)
    return Header(labels, tickers, body, likelihood)


def _join(labels: list[str], near: list[list[str]]) -> tuple[list[str], list[str]]:
    """Labels and tickers. pandas writes the date's label on a row of its own, under the levels' names."""
    tickers: list[str] = []
    closes = sum(role_of(label) == "close" for label in labels[1:])
    for row in near:
        if role_of(row[0]) == "date" and not any(row[1:]):
            labels = [row[0], *labels[1:]]
        elif not tickers and any(row[1:]) and (role_of(row[0]) == "ticker" or closes > 1):
            # A merged cell leaves its ticker over the first of its columns only.
            tickers = ["", *pd.Series([cell or None for cell in row[1:]]).ffill().fillna("")]
    return labels, tickers
