"""Whether the best of several runs is better than luck, by their Sharpe ratios.

arch is slow to import and adds warning filters, so only the compare command loads this module.
"""

import math

import numpy as np
import pandas as pd
from arch.bootstrap import MCS, SPA

from .significance import DRAWS, LEVEL, MOST_ROWS, ROUNDING


def any_leads(returns: pd.DataFrame, benchmarks: pd.DataFrame) -> float:
    """P-value of White's (2000) reality check that no column leads the benchmark of the same name."""
    leads = _sharpe_terms(returns) - _sharpe_terms(benchmarks)
    if leads.mean().max() <= ROUNDING:
        return 1.0
    losses = -leads.loc[:, leads.std() > ROUNDING]  # arch finds a copy of the benchmark superior to it
    test = SPA(np.zeros(len(losses)), losses, _block(losses), DRAWS, seed=0)
    test.compute()
    return float(test.pvalues["upper"])


def could_be_best(returns: pd.DataFrame) -> pd.Series:
    """Each column's p-value in Hansen, Lunde and Nason's (2011) model confidence set.

    A small one says that the column is worse than the best by more than luck.
    """
    losses = -_sharpe_terms(returns)
    # arch divides by the spread of each difference, so equal columns are tested once.
    first_equal = {
        name: next(one for one in losses if np.allclose(losses[one], losses[name])) for name in losses
    }
    if len(distinct := list(dict.fromkeys(first_equal.values()))) == 1:
        return pd.Series(1.0, returns.columns)
    test = MCS(losses[distinct], LEVEL, DRAWS, _block(losses), seed=0)
    test.compute()
    return pd.Series(first_equal).map(test.pvalues["Pvalue"])


def _sharpe_terms(returns: pd.DataFrame) -> pd.DataFrame:
    """Terms whose mean varies as the Sharpe ratio does (the delta method), in at most `MOST_ROWS` sums."""
    scaled = (returns / returns.std().where(returns.std() > ROUNDING)).fillna(0)
    terms = scaled - scaled.mean() / 2 * ((scaled - scaled.mean()) ** 2 - scaled.var(ddof=0))
    return terms.groupby(np.arange(len(terms)) // math.ceil(len(terms) / MOST_ROWS)).sum()


def _block(losses: pd.DataFrame) -> int:
    return round(len(losses) ** (1 / 3))
