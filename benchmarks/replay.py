"""The time of one account: replayed, in Backtrader, and in PyBroker. All are warm, and in CPU seconds.

python benchmarks/replay.py [--peers PYTHON] [--tickers 30 500] [--long 400000]
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from planted import planted_bars

from lstm_signals import Settings
from lstm_signals.trading.following import follow
from lstm_signals.trading.market import Market
from lstm_signals.trading.replay import replay
from lstm_signals.trading.rule import ema_lead, sign_weights
from lstm_signals.trading.sizing import Band

SETTINGS = Settings(ema_cross=(4, 8))
"""A fast crossover, which gives 30 tickers about 19,000 orders."""


def timed(execute, market, signals):
    """From the weights to the equity and the list of trades."""
    began = time.process_time()
    ledger = execute(market, market.panel(signals.values()) / len(signals), Band(0, 0.25))
    outcome = len(ledger.fills), ledger.equity.iloc[-1], len(ledger.trades)
    return time.process_time() - began, *outcome[:2]


def in_pybroker(python, pool, signals):
    rows = pd.concat({n: bars.assign(signal=signals[n]) for n, bars in pool.items()}, names=["symbol"])
    with tempfile.TemporaryDirectory() as folder:
        rows.reset_index().to_parquet(file := Path(folder, "bars.parquet"))
        job = Path(__file__).with_name("peers") / "pybroker_job.py"
        return json.loads(subprocess.check_output([python, job, file]).splitlines()[-1])


def compare(pool, options):
    signals = {name: sign_weights(ema_lead(bars["close"], SETTINGS), SETTINGS) for name, bars in pool.items()}
    began = time.process_time()
    market = Market(pool, SETTINGS, pool["S0"].index[0], len(pool) > 1)
    prepared = market.spreads, market.traded, market.quotes, market.marks, market.listed
    seconds, (bars, tickers) = time.process_time() - began, prepared[0].shape
    print(f"\n{tickers} tickers of {bars:,} bars. Their spreads and arrays, made once: {seconds:.2f} s")
    results = {"Replay": timed(replay, market, signals)}
    if options.backtrader:
        results["Backtrader"] = timed(follow, market, signals)
    if options.peers and tickers > 1:
        results["PyBroker"] = in_pybroker(options.peers, pool, signals)
    for name, (seconds, orders, equity) in results.items():
        ratio = seconds / results["Replay"][0]
        print(f"{name:11}{seconds:7.2f} s {ratio:5.1f}x {orders:9,} orders, ending at {equity:,.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", help="the Python of an environment with lib-pybroker and pyarrow")
    parser.add_argument("--tickers", type=int, nargs="*", default=[30, 500])
    parser.add_argument("--long", type=int, default=400_000, help="bars of one series, or 0")
    parser.add_argument("--backtrader", action=argparse.BooleanOptionalAction, default=True)
    chosen = parser.parse_args()
    for count in chosen.tickers:
        compare({f"S{seed}": planted_bars("none", 6000, seed)[0] for seed in range(count)}, chosen)
    if chosen.long:
        compare({"S0": planted_bars("none", chosen.long, 0, freq="min")[0]}, chosen)
