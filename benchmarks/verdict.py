"""How often the verdict claims skill: on series with no signal, and on series with a planted one.

Run as `python benchmarks/verdict.py`. It exits with status 1 if either count misses its target.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from planted import planted_bars

from lstm_signals import Settings
from lstm_signals.evaluation.skill import measure_skill
from lstm_signals.forecasting.table import forecast

SHARE = 0.05
MOST_FALSE, FEWEST_FOUND = 17 / 200, 38 / 40


def skill(signal, count, seed):
    bars, _ = planted_bars(signal, count, seed, SHARE)
    made = forecast(bars, Settings(cache=False))
    return measure_skill(bars, made.lines["expected_return"], made.no_network["expected_return"])


def claims(pool, signal, series, count):
    skills = list(pool.map(partial(skill, signal, count), range(series)))
    shown = sum(one.shown for one in skills)
    significant = sum(one.p_value < 0.05 for one in skills)
    print(
        f"signal {signal}: skill claimed on {shown} of {series} (Clark-West alone: {significant})", flush=True
    )
    return shown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=int, default=200, help="series with no signal")
    parser.add_argument("--planted", type=int, default=40, help=f"series whose signal explains {SHARE:.0%}%")
    parser.add_argument("--bars", type=int, default=4000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        false = claims(pool, "none", options.noise, options.bars)
        found = claims(pool, "linear", options.planted, options.bars)
    return int(false > MOST_FALSE * options.noise or found < FEWEST_FOUND * options.planted)


if __name__ == "__main__":
    raise SystemExit(main())
