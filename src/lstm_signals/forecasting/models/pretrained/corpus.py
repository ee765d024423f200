"""From files of prices to the rows that the vintages learn from."""

import zlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .... import intervals
from ....errors import InputError
from ....prices import sources, times_of
from ....prices.bars import FIELDS
from ....progress import Progress
from ....settings import Settings
from ....workers import Workers
from ...features import Encoder, Observer
from ...moves import MoveReader
from .tasks import FIRST_BAR, RETURNS, outcomes_of
from .vintages import Design, years_of

SLICE = 16
"""Bars in a training slice."""
FEWEST_TO_RANK = 10
SPREAD = 0.85
"""The usual standard deviation of standardised returns about their mean."""
RANK_SHARE = 0.75
"""Ranks are the less noisy label, but say nothing of how large the rare moves are."""
MARKET_SHARE = 0.35
"""Of each time's mean return that stays in the labels. With none, what a network says on a day when all
series fall together is left to chance; with all, it learns the market's noise."""
_BLANKED = {0: [0, 1, 2, 4], 1: [4]}
"""One series in sixteen is shown as closes alone, and one without volume, so such files are no surprise."""


class Listing(NamedTuple):
    """One usable series, and the median value traded in the bars up to each of its own."""

    file: Path
    interval: str
    times: np.ndarray
    turnover: np.ndarray


class Corpus(NamedTuple):
    """Series after series. A row that is `chosen` follows the `SLICE` - 1 bars that it needs.

    For returns, `outcomes` have each time's mean over the series taken out, and `labels` are mostly the
    normal scores of their ranks.
    """

    times: np.ndarray
    chosen: np.ndarray
    features: np.ndarray
    outcomes: np.ndarray
    labels: np.ndarray


def survey(
    files: list[Path], settings: Settings, workers: Workers, progress: Progress | None
) -> tuple[dict[str, Listing], dict[str, str]]:
    """The usable series by name, and why each other one is not."""
    # Dividends that were paid later must not change what was traded at the time.
    tasks = {file: partial(_survey, settings.replace(csv=[file], adjust="splits")) for file in files}
    listings, skipped = _gathered(workers, tasks, progress)
    odd = intervals.odd_ones_out({name: one.interval for name, one in listings.items()})
    return {name: one for name, one in listings.items() if name not in odd}, skipped | odd


def most_traded(listings: Mapping[str, Listing], count: int) -> dict[str, np.ndarray]:
    """For each series that ever was, the times at which it was among the `count` most traded."""
    times, turnover = (
        np.concatenate([getattr(one, n) for one in listings.values()]) for n in ("times", "turnover")
    )
    order, chosen = np.lexsort((-turnover, times)), np.empty(len(times), bool)
    chosen[order] = np.arange(len(times)) - times[order].searchsorted(times[order]) < count
    parts = np.split(chosen, np.cumsum([len(one.times) for one in listings.values()])[:-1])
    return {
        name: one.times[own] for (name, one), own in zip(listings.items(), parts, strict=True) if own.any()
    }


def is_left_out(name: str, share: float) -> bool:
    """By a hash of the name, so that the choice depends on no price."""
    return zlib.crc32(name.encode(errors="replace")) // 16 % 1000 < 1000 * share


def assemble(
    listings: Mapping[str, Listing],
    design: Design,
    settings: Settings,
    workers: Workers,
    progress: Progress | None,
) -> tuple[Corpus, list[str], dict[str, str]]:
    """The corpus, the names in it, and why any other that was wanted is not."""
    wanted: dict[Path, dict[str, np.ndarray]] = {}
    for name, times in most_traded(listings, design.most_traded).items():
        if not is_left_out(name, design.leave_out):
            wanted.setdefault(listings[name].file, {})[name] = times
    tasks = {
        file: partial(_encode, settings.replace(csv=[file]), own, design) for file, own in wanted.items()
    }
    parts, skipped = _gathered(workers, tasks, progress)
    if not parts:
        raise InputError(
            f"No series is left to train on. {next(iter(skipped.values()), 'Lower --leave-out.')}"
        )
    names = list(parts)
    (times, chosen, features, outcomes) = map(np.concatenate, zip(*parts.values(), strict=True))
    del parts
    return Corpus(times, chosen, features, *_across_series(times, outcomes)), names, skipped


def _gathered[Value](
    workers: Workers, tasks: Mapping[Path, Callable[[], dict[str, Value | str]]], progress: Progress | None
) -> tuple[dict[str, Value], dict[str, str]]:
    """What each file's series gave, in order of name, and the reasons of those that gave nothing."""
    results, failures = workers.collect(tasks, progress)
    found: dict[str, Value | str] = {file.stem: str(error) for file, error in failures.items()}
    for own in results.values():
        if twice := own.keys() & found.keys():
            raise InputError(f"Two files hold a series named {min(twice)!r}. Remove or rename one.")
        found |= own
    pairs = [(name, found[name]) for name in sorted(found)]
    return {n: v for n, v in pairs if not isinstance(v, str)}, {n: v for n, v in pairs if isinstance(v, str)}


def _each_series[Value](
    settings: Settings, use: Callable[[str, np.ndarray, np.ndarray], Value], names: Collection[str] = ()
) -> dict[str, Value | str]:
    results: dict[str, Value | str] = {}
    for name, load in sources(settings).items():
        if name in names or not names:
            try:
                bars = load()
                times = times_of(bars.index)
                results[name] = use(name, times, bars[FIELDS].to_numpy(float, copy=True))
            except InputError as error:
                results[name] = str(error)
    return results


def _survey(settings: Settings) -> dict[str, Listing | str]:
    def listing(name: str, times: np.ndarray, values: np.ndarray) -> Listing:
        if len(times) <= FIRST_BAR:
            raise InputError(f"It has {len(times)} bars, and the first {FIRST_BAR} only warm up.")
        *_, close, volume = values.T
        turnover = pd.Series(close * volume).fillna(0).rolling(FIRST_BAR + 1).median().to_numpy(np.float32)
        interval = settings.interval or intervals.infer_interval(times)
        return Listing(settings.csv[0], interval, times[FIRST_BAR:], turnover[FIRST_BAR:])

    return _each_series(settings, listing)


def _encode(
    settings: Settings, wanted: Mapping[str, np.ndarray], design: Design
) -> dict[str, tuple[np.ndarray, ...] | str]:
    def rows(name: str, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
        moves, chosen = MoveReader()(values), np.isin(times, wanted[name])
        chosen[:FIRST_BAR] = False
        values[:, _BLANKED.get(zlib.crc32(name.encode(errors="replace")) % 16, [])] = np.nan
        observed = Observer(design.interval, 1)(times, values)
        features = Encoder(design.features, 1)(observed).astype(np.float16, order="C")
        outcomes = np.where(chosen[:, None], outcomes_of(years_of(times), moves, observed.baseline), np.nan)
        kept = np.convolve(chosen, np.ones(SLICE))[SLICE - 1 :] > 0
        return times[kept], chosen[kept], features[kept], outcomes[kept]

    return _each_series(settings, rows, wanted)


def _across_series(times: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import ndtri  # slow to import

    labels, groups = outcomes.copy(), pd.factorize(times)[0]
    for task in range(len(RETURNS)):
        at_time = pd.Series(outcomes[:, task], dtype=float).groupby(groups)
        count, market = (at_time.transform(name).to_numpy() for name in ("count", "mean"))
        scores = SPREAD * ndtri((at_time.rank().to_numpy() - 0.5) / count)
        excess = outcomes[:, task] - market
        mixed = RANK_SHARE * scores + (1 - RANK_SHARE) * excess + MARKET_SHARE * market
        enough = count >= FEWEST_TO_RANK
        outcomes[enough, task], labels[enough, task] = excess[enough], mixed[enough]
    return outcomes, labels
