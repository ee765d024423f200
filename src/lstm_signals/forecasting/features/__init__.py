"""Named, causal columns for models to read. To add one, add it to what its set returns."""

import functools
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ..baseline.model import BaselineModel
from ..moves import MoveReader
from .base import Columns, FeatureSet, Observed
from .recent import Recent
from .unscaled import Unscaled
from .wide import Wide

SETS: tuple[type[FeatureSet], ...] = (Recent, Wide, Unscaled)


class Observer:
    """Reads one series' bars into what the feature sets are given."""

    def __init__(self, interval: str, horizon: int, inputs: Sequence[str] = ()) -> None:
        self._moves, self._baseline, self._inputs = MoveReader(), BaselineModel(interval, horizon), inputs
        self._next_bar = BaselineModel(interval, 1) if horizon > 1 else None

    def __call__(self, times: np.ndarray, values: np.ndarray) -> Observed:
        """`values` has the columns open, high, low, close and volume, and then the inputs."""
        _, _, _, close, _, *inputs = values.T
        moves = self._moves(values)
        named = dict(zip(self._inputs, inputs, strict=True))
        baseline = self._baseline(times, moves)
        next_bar = self._next_bar(times, moves) if self._next_bar else baseline
        return Observed(times, close, named, moves, baseline, next_bar)


class Encoder:
    """The features with these names, for one series, as rows."""

    def __init__(self, names: Sequence[str], horizon: int, inputs: tuple[str, ...] = ()) -> None:
        offered = {kind: set(names_of(kind, inputs)) for kind in SETS}
        if unknown := set(names).difference(*offered.values()):
            raise InputError(f"There is no feature {min(unknown)!r}. features(bars) shows them all.")
        self._sets = [kind(horizon, len(inputs)) for kind in SETS if offered[kind] & {*names}]
        self._names = names

    def __call__(self, new: Observed) -> np.ndarray:
        columns: Columns = {}
        for feature_set in self._sets:
            columns |= feature_set(new)
        return np.array([columns[name] for name in self._names], np.float32).T


def names_of(kind: type[FeatureSet], inputs: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The columns of a set. Those of an input are named `INPUT:part`."""
    return _names(inputs)[kind]


@functools.cache
def _names(inputs: tuple[str, ...]) -> dict[type[FeatureSet], tuple[str, ...]]:
    """Found by showing each set one bar."""
    bar = Observer("1d", 1, inputs)(np.zeros(1, np.int64), np.ones((1, 5 + len(inputs))))
    return {kind: tuple(kind(1, len(inputs))(bar)) for kind in SETS}
