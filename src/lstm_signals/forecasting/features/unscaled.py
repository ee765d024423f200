"""The tutorials' features: the series as it is. A refit scales them."""

from ..online import Latest, side_by_side, zero_if_nan
from .base import Columns, FeatureSet, Observed


class Unscaled(FeatureSet):
    """The close, its log return, and the latest value of each of the user's inputs."""

    def __init__(self, horizon: int, inputs: int) -> None:
        self._latest = Latest(inputs)

    def __call__(self, new: Observed) -> Columns:
        columns = {"close": new.close, "log_return": zero_if_nan(new.moves.exact)}
        if new.inputs:
            latest = zero_if_nan(self._latest(side_by_side(*new.inputs.values()))).T
            columns |= {f"{name}:value": column for name, column in zip(new.inputs, latest, strict=True)}
        return columns
