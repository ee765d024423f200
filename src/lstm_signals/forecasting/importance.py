"""Which extra inputs mattered: what the out-of-sample forecasts lose when each is withheld."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

LEVEL = 0.025
"""The chance that any of the inputs is said to matter by luck alone."""


def importance(
    inputs: Sequence[str], forecasts: np.ndarray, outcomes: np.ndarray, horizon: int
) -> pd.DataFrame:
    """`forecasts` of the `outcomes` have a column made with every input, and then one without each.

    `t` is Diebold and Mariano's, with outcomes that overlap counted as one.
    """
    errors = pd.DataFrame((forecasts - outcomes[:, None]) ** 2, columns=[None, *inputs]).dropna()
    without = errors.iloc[:, 1:]
    saved = without.sub(errors.iloc[:, 0], axis=0)
    t = saved.mean() / saved.std() * np.sqrt(len(saved) / horizon)
    columns = {
        "gain": saved.sum() / without.sum(),
        "t": t,
        "matters": t > NormalDist().inv_cdf(1 - LEVEL / len(t)),
    }
    return pd.DataFrame(columns).rename_axis("input")
