"""What every set of features is given, and what it returns."""

from typing import NamedTuple

import numpy as np

from ..baseline.model import Baseline
from ..moves import Moves

type Columns = dict[str, np.ndarray]
LIMIT = 4
"""Standardised features are cut off at this many standard deviations."""


class Observed(NamedTuple):
    """The next bars of one series."""

    times: np.ndarray
    close: np.ndarray
    inputs: Columns  # the user's own
    moves: Moves
    baseline: Baseline  # over the horizon
    next_bar: Baseline


class FeatureSet:
    """Named columns, of which row t uses bars up to and including t, however they are split between calls.

    A model picks its columns by name, so a new one can be added freely. Raise `version` when an existing
    column changes its meaning: networks that were trained on the old one are then refused.
    """

    version = 1

    def __init__(self, horizon: int, inputs: int) -> None:
        raise NotImplementedError

    def __call__(self, new: Observed) -> Columns:
        raise NotImplementedError
