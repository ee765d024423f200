"""Bar intervals: their names, their lengths, and how one is read from timestamps."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise

from .errors import InputError

DAY = 86_400
DAYS_A_YEAR = 365.25
SAMPLE = 20
"""The interval is read from this many first bars, fewer than any warm-up, so later bars cannot change it."""

_UNITS = {"mo": 30 * DAY, "wk": 7 * DAY, "d": DAY, "h": 3600, "m": 60, "s": 1}


@functools.lru_cache
def seconds(interval: str) -> int:
    """The nominal length of a bar; a month counts as 30 days."""
    match = re.fullmatch(r"([1-9]\d*)(mo|wk|d|h|m|s)", interval)
    length = int(match[1]) * _UNITS[match[2]] if match else DAY
    if length >= DAY and interval not in ("1d", "1wk", "1mo"):
        raise InputError(f"{interval!r} is not an interval. Use 1d, 1wk, 1mo, or one such as 5m or 1h.")
    return length


def is_intraday(interval: str) -> bool:
    return seconds(interval) < DAY


def infer_interval(times: Iterable[int]) -> str:
    """The interval of bars with these ascending timestamps, in seconds: their most usual spacing."""
    gaps = sorted(int(later - earlier) for earlier, later in pairwise(islice(times, SAMPLE)))
    median = gaps[len(gaps) // 2] if gaps else DAY
    if median >= 0.8 * DAY:
        # A share that seldom trades has long gaps too, but they are irregular.
        regular = sum(abs(gap - median) <= 0.3 * median for gap in gaps) >= 0.7 * len(gaps)
        return "1d" if median < 5 * DAY or not regular else "1wk" if median < 20 * DAY else "1mo"
    usual = max(1, Counter(gap for gap in gaps if gap <= median).most_common(1)[0][0])
    return next(f"{usual // length}{unit}" for unit, length in _UNITS.items() if usual % length == 0)


def odd_ones_out(spacing: Mapping[str, str]) -> dict[str, str]:
    """Of series with these intervals, each that differs from most, with a sentence that says so."""
    return {
        name: f"Its bars are {own}, and most are {usual}."
        for usual, _ in Counter(spacing.values()).most_common(1)
        for name, own in spacing.items()
        if own != usual
    }
