"""Many tickers: what pooling finds, and how a run scales.

python benchmarks/universe.py planted
python benchmarks/universe.py real FOLDER [--without TICKER...]
python benchmarks/universe.py cores        (Linux)
python benchmarks/universe.py size
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil
import rivals
from planted import SIGNALS, planted_bars
from portfolio import ledgers

from lstm_signals import Settings
from lstm_signals.evaluation.performance import performance
from lstm_signals.evaluation.ranking import outcomes, rank_correlations
from lstm_signals.evaluation.run import Run
from lstm_signals.evaluation.scores import Scores
from lstm_signals.forecasting.table import forecast_pool
from lstm_signals.trading.accounts import open_market
from lstm_signals.universe.pool import load_pool


def planted(options):
    """How much of a weak signal the pooled model finds, and what the portfolio makes of it."""
    for signal in options.signals:
        seeds = range(options.seed, options.seed + options.series)
        made = {f"S{seed}": planted_bars(signal, options.bars, seed, options.share) for seed in seeds}
        pool = {name: bars for name, (bars, _) in made.items()}
        forecasts, ranking = pooled(pool)
        truth = pd.DataFrame({name: mean for name, (_, mean) in made.items()}).loc[ranking.daily.index]
        best = rank_correlations(truth, outcomes(pool, 1)[0]).mean()
        ours = ranking.scores.loc["lstm"]
        found = (
            f", {ours.rank_correlation / best:.0%} of the true model's {best:.4f}" if signal != "none" else ""
        )
        print(f"\n{signal}: rank correlation {ours.rank_correlation:.4f} (t = {ours.t:.1f}){found}")
        print_accounts(pool, forecasts)


def real(options):
    """Pooled volatility against HAR on each stock, and the rank correlation of the pooled returns."""
    pool, failures = load_pool(None, Settings(csv=options.folder))
    assert not failures, failures
    pool = {name: bars for name, bars in pool.items() if name not in options.without}
    forecasts, ranking = pooled(pool)

    def lead(bars, volatility):
        ours = volatility.to_numpy() ** 2
        return rivals.qlike(bars, ours) - rivals.qlike(bars, rivals.har(bars))

    for model, table in (("lstm", "lines"), ("no_network", "no_network")):
        leads = pd.Series(
            {n: lead(pool[n], getattr(one, table)["volatility"]) for n, one in forecasts.items()}
        )
        print(
            f"{model}: QLIKE below HAR's on {(leads < 0).sum()} of {len(leads)}; "
            f"median {leads.median():+.4f}, worst {leads.max():+.4f} ({leads.idxmax()})"
        )
    print(ranking.scores.round(4).to_string())
    print_accounts(pool, forecasts)


def cores(options):
    """The whole command, with an empty cache, on one core and on two."""
    available = sorted(os.sched_getaffinity(0))
    one, two = (timed(options.series, options, available[:count])[0] for count in (1, 2))
    print(f"Two cores are {one / two:.2f} times as fast as one.")


def size(options):
    """The whole command, with an empty cache, on some series and on ten times as many."""
    few, many = (timed(count, options) for count in (options.series, 10 * options.series))
    print(f"Ten times the series take {many[0] / few[0]:.2f} times as long, in {many[1] / 1e9:.2f} GB.")


def pooled(pool):
    models = {"lstm": forecast_pool(pool, Settings(pooled=True))}
    run = Run(market=open_market(pool, models, True), models=models, ledgers={}, labels={})
    return models["lstm"], Scores(run).ranking


def print_accounts(pool, forecasts):
    table = pd.DataFrame({name: performance(one, 252) for name, one in ledgers(pool, forecasts)}).T
    print(table[["cagr", "sharpe", "max_drawdown", "turnover", "rejected_orders"]].round(3).to_string())


def timed(series, options, cpus=None):
    """Seconds, and the peak resident bytes of the command and all its children together."""
    with tempfile.TemporaryDirectory() as folder:
        (prices := Path(folder, "prices")).mkdir()
        for seed in range(series):
            planted_bars("linear", options.bars, seed, options.share)[0].to_csv(prices / f"S{seed:03}.csv")
        command = [
            sys.executable,
            "-m",
            "lstm_signals",
            "backtest",
            "--csv",
            prices,
            "--out",
            f"{folder}/run",
        ]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command + ["--pooled"] * options.pooled,
            env=os.environ | {"LSTM_SIGNALS_HOME": f"{folder}/home"},
            stdout=subprocess.DEVNULL,
            preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.25)
        seconds = time.perf_counter() - began
    assert process.returncode == 0
    print(f"{series} series on {len(cpus) if cpus else 'all'} cores: {seconds:.1f} s, {peak / 1e9:.2f} GB")
    return seconds, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for function in (planted, real, cores, size):
        own = commands.add_parser(function.__name__, help=function.__doc__)
        own.set_defaults(run=function)
        if function is real:
            own.add_argument("folder")
            own.add_argument("--without", nargs="+", default=[], help="tickers that are not stocks")
            continue
        own.add_argument("--series", type=int, default=30)
        own.add_argument("--bars", type=int, default=4000)
        own.add_argument("--share", type=float, default=0.005, help="of the variance, that is signal")
        if function is planted:
            own.add_argument("--signals", nargs="+", choices=SIGNALS, default=["linear", "nonlinear", "none"])
            own.add_argument("--seed", type=int, default=0, help="of the first series")
        else:
            own.add_argument("--pooled", action="store_true")
    chosen = parser.parse_args()
    chosen.run(chosen)
