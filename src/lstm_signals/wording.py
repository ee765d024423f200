"""Names and numbers as people read them, the same in an error, a page and the terminal."""

import math
from collections.abc import Sequence

import pandas as pd

MISSING = "n/a"


def legible(text: str) -> str:
    """A user's text without control codes."""
    return "".join(character if character.isprintable() else "?" for character in text)


def printable(name: str) -> str:
    """A name from a user's file: legible, and short enough for a message."""
    return legible(name[:120])


def listing(names: Sequence[str]) -> str:
    """The first few of a user's names."""
    return ", ".join(map(printable, names[:15])) + (", ..." if len(names) > 15 else "")


def joined(items: Sequence[str], count: int = 0) -> str:
    """As in "a, b and c". If they are only the first of `count`, it says how many more there are."""
    *most, last = [*items, f"{count - len(items):,} more"] if count > len(items) else items
    return f"{', '.join(most)} and {last}" if most else last


def number(value: float, form: str = ".2f") -> str:
    """`value` in a format such as `.2f` or `+.1%`. Huge ones are shortened, and zero is never negative."""
    if not math.isfinite(value):
        return MISSING
    sign = "+" if form.startswith("+") and value else ""
    if form.endswith("%") and abs(value) >= 10:
        return f"{value:{sign},.0%}" if abs(value) < 1e4 else f"{100 * value:{sign}.1e}%"
    return f"{value:{sign}z,{form.lstrip('+')}}" if abs(value) < 1e12 else f"{value:{sign}.1e}"


def amount(value: float, digits: int = 4) -> str:
    """A price or an error, to about `digits` significant digits whatever its size."""
    if not value or not math.isfinite(value):
        return number(value, ".0f")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return number(value, f".{decimals}f") if decimals <= digits + 3 else f"{value:.{digits - 2}e}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def bar(interval: str | None) -> str:
    """Such as "daily bar" or "5-minute bar"."""
    text, units = str(interval), {"h": "hour", "m": "minute", "s": "second"}
    long = {"1d": "daily", "1wk": "weekly", "1mo": "monthly"}.get(text)
    return f"{long} bar" if long else f"{text[:-1]}-{units[text[-1]]} bar"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"


def moment(time: pd.Timestamp) -> str:
    """A date, with as much of its time as is not zero."""
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
