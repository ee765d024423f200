"""The one way from any source's values to bars: adjusted, without prices that nobody could trade, and noted.

A repair that looks at later bars only ever removes a price. Bars that have been through here once lose
nothing a second time, whole or cut short.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..settings.prices import PriceSettings, named_splits
from ..wording import counted, listing, moment
from . import leaks, prints
from .adjusting import adjust, scale_record
from .bars import FIELDS, PRICES, first_on
from .resampling import first_interval, is_unfinished, own_interval, resample
from .splits import huge_moves, spelled, suspected_splits

FRAME = "a frame"
KEPT = "Kept "
"""Notes that begin so describe the bars as they are. Each loading writes them afresh."""
_BAD_BAR = "Dropped {} with a bad close, far from those on both sides"
_BAD_FIELD = "Left out a bad open, high or low of {}"
_LATE_RANGE = "Left out the open, high and low of {}, which come after the close"
_REPEATED_OPEN = "Left out the open of {}, as it repeats the last close; orders there fill at the close"


@dataclass(frozen=True, kw_only=True)
class Source:
    """What is known about a series beside its values."""

    name: str
    description: str
    origin: str
    """What errors call it."""
    repairs: tuple[str, ...] = ()
    stale: bool = False
    cut_short: bool = False
    """It goes on after `end`."""
    own_close: pd.Series | None = None
    """Its close before any adjustment, if the values' close has had some already."""
    offsets: list[float] = field(default_factory=list)
    """As in `Table`."""
    now: pd.Timestamp | None = None
    """The time on its clock, unless its last bar is known to be finished."""
    settled: dict[str, str] = field(default_factory=dict)
    """From an earlier loading: its `last` bar, and the `splits` and huge `moves` that it dealt with."""


def judge(values: pd.DataFrame, source: Source, settings: PriceSettings) -> pd.DataFrame:
    """Bars from ascending values: the `FIELDS`, any that `adjust` reads, and inputs named `input NAME`."""
    applied = source.settled.get("splits", "").split()
    named = [answer for answer in settings.stock_splits if answer not in applied]
    bars, adjustments = adjust(values, settings.model_copy(update={"stock_splits": named}), source.origin)
    scale = scale_record(bars["close"], values["close"] if source.own_close is None else source.own_close)
    inputs = {column: column.removeprefix("input ") for column in bars if column.startswith("input ")}
    bars = bars[[*FIELDS, *inputs]].rename(columns=inputs)
    interval = own_interval(bars.index)
    bars, unfinished = _finished(bars, interval, source, settings)
    bars, removed = _tradable(bars, interval, source)
    if "none" not in settings.stock_splits:
        said_adjusted = "adj_close" in values or "split" in values
        suspects = suspected_splits(bars, intervals.is_intraday(interval), said_adjusted)
        _ask_about_splits(bars, suspects, source, settings)
    longer, dropped = resample(bars, interval, settings, source.cut_short)
    unsteady = [] if settings.interval else _unsteady(bars.index, interval, source.origin)
    interval = settings.interval or interval
    if longer is not bars:
        bars, more = _tradable(longer, interval, source)
        dropped += more

    moves = huge_moves(bars)
    notes = [*source.repairs, *adjustments, *unfinished, *removed, *dropped, *unsteady]
    notes += _oddities(bars, interval, moves)
    settled = {
        "last": str(bars.index[-1]),
        "splits": " ".join(applied + named),
        "moves": ",".join(map(str, bars.index[moves])),
    }
    bars.attrs = {
        "name": source.name,
        "source": source.description,
        "repairs": list(dict.fromkeys(notes)),
        "stale": source.stale,
        "settled": settled,
        "scale": scale,
        "utc_offsets": source.offsets,
    }
    return bars


def _finished(
    bars: pd.DataFrame, interval: str, source: Source, settings: PriceSettings
) -> tuple[pd.DataFrame, list[str]]:
    """A frame is usually fresh from a download. A file, or an `end`, is its user's choice of bars."""
    last = bars.index[-1]
    seen = str(last) <= source.settled.get("last", "")
    if seen or not source.now or not is_unfinished(last, interval, source.now):
        return bars, []
    if source.description != FRAME or settings.end or len(bars) == 1:
        return bars, [f"The last bar, of {moment(last)}, may be unfinished."]
    note = (
        f"Dropped the bar of {moment(last)}, which may be unfinished. To keep it, give end='{last.date()}'."
    )
    return bars.iloc[:-1], [note]


def _tradable(bars: pd.DataFrame, interval: str, source: Source) -> tuple[pd.DataFrame, list[str]]:
    """Without bad prints and leaking fields. One can hide another, so this goes on until none is found."""
    if (candles := leaks.heikin_ashi(bars)).any():
        raise InputError(
            f"{source.origin} has Heikin-Ashi candles from {moment(bars.index[candles][0])}. They are"
            " averages, at which nobody could trade. Export ordinary bars."
        )
    daily = not intervals.is_intraday(interval)
    found: dict[str, list[pd.Timestamp]] = defaultdict(list)
    while True:
        while (bad := prints.bad_bars(bars)).any():
            found[_BAD_BAR] += list(bars.index[bad])
            bars = bars[~bad]
        late = leaks.late_ranges(bars) | (daily and source.name.upper().endswith("=X"))
        blanks = {
            _LATE_RANGE: np.outer(late, [True, True, True, False]),
            _BAD_FIELD: prints.bad_fields(bars),
            _REPEATED_OPEN: np.outer(daily and leaks.repeated_opens(bars), [True, False, False, False]),
        }
        values = bars.to_numpy(copy=True)
        prices, changed = values[:, : len(PRICES)], False
        for note, blank in blanks.items():
            if blank.any() and (new := blank & ~np.isnan(prices)).any():
                found[note] += list(bars.index[new.any(axis=1)])
                prices[new], changed = np.nan, True
        if not changed:
            return bars, [_note(text, sorted(set(dates))) for text, dates in found.items()]
        bars = pd.DataFrame(values, bars.index, bars.columns)


def _note(text: str, dates: list[pd.Timestamp]) -> str:
    which = (
        listing(list(map(moment, dates))) if len(dates) <= 5 else f"{moment(dates[0])} to {moment(dates[-1])}"
    )
    return f"{text.format(counted(len(dates), 'bar'))}: {which}."


def _ask_about_splits(
    bars: pd.DataFrame, suspects: dict[int, float], source: Source, settings: PriceSettings
) -> None:
    dates, kept = bars.index, source.settled.get("moves", "")
    named = [first_on(dates, day) for day in named_splits(settings.stock_splits)]
    suspects = {
        bar: ratio for bar, ratio in suspects.items() if bar not in named and str(dates[bar]) not in kept
    }
    if suspects:
        bar = min(suspects)
        answers = [f"{dates[i].date()}={spelled(r, ':').removesuffix(':1')}" for i, r in suspects.items()]
        unproven = " If the last bar is a bad print, leave it out with --end." * (bar == len(bars) - 1)
        raise InputError(
            f"{source.origin}: the close goes from {bars['close'].iloc[bar - 1]:g} to"
            f" {bars['close'].iloc[bar]:g} on {dates[bar].date()}, like a {spelled(suspects[bar])} split that"
            f" nothing marks. If it is one, check the ratio and give"
            f" --stock-splits {' '.join(answers[:8])}; if the move is real, --stock-splits none.{unproven}"
        )


def _unsteady(dates: pd.DatetimeIndex, usual: str, origin: str) -> list[str]:
    """Forecasts take the interval from the first bars. Days taken for weeks spoil each yearly figure."""
    if (first := first_interval(dates)) == usual:
        return []
    facts = f"begins with {first} bars, but most of its bars are {usual}"
    way_out = f"Give the one that you mean, as in --interval {usual}, or a later --start."
    if not intervals.is_intraday(usual):
        raise InputError(f"{origin} {facts}. {way_out}")
    return [f"{KEPT}a series that {facts}. {way_out}"]


def _oddities(bars: pd.DataFrame, interval: str, moves: np.ndarray) -> list[str]:
    """What is kept, though a user should know of it."""
    notes, dates = [], bars.index
    opens, high, low, close = bars[PRICES].to_numpy().T
    outside = (np.fmax(opens, close) > high * (1 + 1e-6)) | (np.fmin(opens, close) < low * (1 - 1e-6))
    if outside.any():
        notes.append(f"{counted(outside.sum(), 'bar')} whose open or close is outside the low and high.")
    steps = np.diff(dates.to_numpy()) / np.timedelta64(1, "s")
    if count := (steps > 3 * intervals.seconds(interval) + 7 * intervals.DAY).sum():
        first, last = dates[steps.argmax() :][:2]
        notes.append(
            f"{counted(count, 'gap')} in the dates; the longest has no bars between {moment(first)} and"
            f" {moment(last)}, {(last - first).days:,} days."
        )
    if moves.size:
        named = (f"{close[bar] / close[bar - 1] - 1:+.0%} on {moment(dates[bar])}" for bar in moves)
        notes.append(f"{counted(moves.size, 'huge move')} as real: {', '.join(named)}.")
    return [KEPT + note for note in notes]
