"""`lstm-signals audit`: look for look-ahead in the user's own data, inputs and strategy."""

import argparse
import itertools

from ..audit import audit
from ..errors import InputError
from ..settings import Settings
from ..settings.scopes import EVERYTHING, refuse_unused
from ..settings.universe import PORTFOLIO_ONLY, TIMING_ONLY
from ..study import model_choices
from ..trading.user_strategy import user_strategy
from ..wording import legible
from .repairs import noted_sources


def run(settings: Settings, options: argparse.Namespace) -> int:
    if not 1 <= options.cuts <= 1000:
        raise InputError(f"--cuts is {options.cuts}; it must be from 1 to 1000.")
    pool = {name: load() for name, load in sorted(noted_sources(settings).items())}
    groups = [{name: bars} for name, bars in pool.items()]
    if settings.pooled and len(pool) > 1:
        groups = [pool]
    portfolio = len(groups) < len(pool)
    unused = {"ticker_reports", *(TIMING_ONLY if portfolio else PORTFOLIO_ONLY)}
    refuse_unused(
        vars(options), EVERYTHING - unused, f"An audit {'with' if portfolio else 'without'} --pooled"
    )
    user_strategy(None, settings, vars(options))
    for group, (key, forecaster) in itertools.product(groups, model_choices(None, settings).items()):
        print(", ".join(group) + legible(f", forecast by {key}") * (forecaster is not None))
        for name, leak in audit(group, settings, options.cuts, forecaster):
            print(f"  {'LEAK' if leak else 'same'}  {name}", flush=True)
            if leak:
                print(f"Look-ahead found. {leak}")
                return 1
    print("No look-ahead found: no forecast or order depended on later bars.")
    return 0
