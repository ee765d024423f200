"""Whether tuned settings are better than the defaults, or only the luckiest of many."""

import math

import numpy as np
import pandas as pd

from ..wording import counted, number
from .findings import Finding, Verdict
from .performance import sharpe
from .selection import Deflated
from .significance import FEWEST_OUTCOMES, LEVEL, sharpe_draws


def judge_tuning(
    deflated: Deflated, periods: int, trials: pd.DataFrame, returns: np.ndarray, looks: int
) -> Verdict:
    """`returns` are the winner's and the defaults' later ones. `looks` counts the winners scored on them."""
    tuned, defaults = (sharpe(column, periods) for column in returns.T)
    leads = -np.diff(sharpe_draws(returns))[:, 0] * math.sqrt(periods)
    enough = len(returns) >= FEWEST_OUTCOMES
    low, high = np.quantile(leads, [LEVEL / 2, 1 - LEVEL / 2]) if enough else (math.nan, math.nan)
    evidence = (
        f"Its Sharpe ratio was {number(tuned)} against {number(defaults)}; the 95% interval of the "
        f"difference is {number(low, '+.2f')} to {number(high, '+.2f')}."
    )
    if trials["sharpe"].idxmax() == 0:
        test = Finding(
            "neutral", "No trial beat the defaults.", f"Their later Sharpe ratio was {number(tuned)}."
        )
    elif low > 0:
        test = Finding("good", "On the later bars, the winner beat the defaults by more than luck.", evidence)
    elif high < 0:
        test = Finding("bad", "On the later bars, the winner did worse than the defaults.", evidence)
    else:
        test = Finding("neutral", "On the later bars, luck could explain the winner's difference.", evidence)

    findings = [_search_finding(deflated, periods, len(trials)), test]
    if looks > 1:
        evidence = "Each look makes them part of the search. For a clean test, wait for new bars."
        findings.append(
            Finding("warning", f"{looks} winners have now been scored on the later bars.", evidence)
        )
    return Verdict(
        skill=bool(low > 0),
        p_value=float(np.mean(leads <= 0)) if enough else 1.0,
        headline="Tuning helped." if low > 0 else "No evidence that tuning helped.",
        findings=tuple(findings),
    )


def _search_finding(deflated: Deflated, periods: int, trials: int) -> Finding:
    best, by_luck = (ratio * math.sqrt(periods) for ratio in deflated[:2])
    evidence = (
        f"Before the cut-off it was {number(best)}. The best of {counted(trials, 'trial')} gains about "
        f"{number(by_luck)} by luck, which leaves {number(best - by_luck)}, with a probability of "
        f"{number(deflated.probability, '.1%')} that the true ratio is above zero. A rising market passes "
        "this test with no skill at all."
    )
    if deflated.probability > 1 - LEVEL:
        return Finding("neutral", "The winner's deflated Sharpe ratio is above zero.", evidence)
    return Finding("neutral", "The winner's deflated Sharpe ratio could be luck.", evidence)
