"""Wall time and peak memory through every door. Each figure is a new process; memory adds up its children.

`targets` sets the commands beside the floor: one process that imports TensorFlow and quantstats and renders a
15-year tearsheet. `sizes` runs each door on longer and longer series.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from planted import planted_bars

COMMAND = ["-m", "lstm_signals"]
FLOOR = """
import numpy as np, pandas as pd, quantstats, tensorflow
days = pd.bdate_range("2010", periods=3800)
returns = pd.DataFrame(np.random.default_rng(0).normal(5e-4, 0.02, (3800, 2)), days)
quantstats.reports.html(returns[0].rename("a"), returns[1].rename("b"), output="floor.html")
"""
LOAD = "import sys, backtrader as bt, lstm_signals as ls; bars = ls.load_prices(csv=sys.argv[1])\n"
CEREBRO = LOAD + """
from lstm_signals.trading.sweeps import allow_parallel_sweeps
allow_parallel_sweeps()  # the sweep on an SMA needs it too
class Mine(bt.Strategy):
    params = (("margin", 0),)
    def __init__(self):
        self.line = {indicator}
    def next(self):
        rising = self.line[0] > self.data.close[0] * (1 + self.p.margin / 1e6)
        if len(self) % 21 == 0 and rising != bool(self.position):
            self.close() if self.position else self.buy()
if __name__ == "__main__":
    cerebro = bt.Cerebro({mode})
    cerebro.adddata(bt.feeds.PandasData(dataname=bars))
    cerebro.{add}
    cerebro.run()
"""  # fmt: skip
LSTM, SMA = "ls.LSTMForecast(self.data)", "bt.ind.SMA(period=126)"


def measure(arguments, home):
    """Seconds, and the most gigabytes that the process and its children held at once."""
    environment, peak = os.environ | {"LSTM_SIGNALS_HOME": str(home), "MPLBACKEND": "agg"}, 0
    start, silent = time.perf_counter(), dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **silent)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.03 if time.perf_counter() - start < 1 else 0.2)
    if process.returncode != 2 * ("--nonsense" in arguments):
        raise SystemExit(f"{arguments} exited with {process.returncode}")
    return time.perf_counter() - start, peak / 1e9


def script(name, **parts):
    Path(name).write_text(CEREBRO.format(**parts))
    return name


def targets(options):
    csv, rounds = options.csv, []
    lines = csv.read_text().splitlines(keepends=True)
    Path("yesterday.csv").write_text("".join(lines[:-1]))
    sweep = {"add": "optstrategy(Mine, margin=range(20))", "mode": ""}
    jobs = {  # in this order, each finds the cache that it should: (arguments, cache, yardstick, target)
        "floor": (["-c", FLOOR], "a", None, None),
        "import pandas": (["-c", "import pandas"], "a", None, None),
        "sweep on an SMA": ([script("sma.py", indicator=SMA, **sweep), csv], "a", None, None),
        "backtest, cold": ([*COMMAND, "backtest", "--csv", csv], "a", "floor", 1.5),
        "backtest, cached, --no-html": (
            [*COMMAND, "backtest", "--csv", csv, "--no-html"],
            "a",
            "floor",
            0.45,
        ),
        "sweep, cached": ([script("lstm.py", indicator=LSTM, **sweep), csv], "a", "sweep on an SMA", 1.3),
        "forecast, cold": ([*COMMAND, "forecast", "--csv", "yesterday.csv"], "b", None, None),
        "forecast, one new bar": ([*COMMAND, "forecast", "--csv", csv], "b", "floor", 0.65),
        "--help": (["-m", "lstm_signals.backtest", "--help"], "a", "import pandas", 1),
        "a usage error": (["-m", "lstm_signals.backtest", "--nonsense"], "a", "import pandas", 1),
        "import lstm_signals": (["-c", "import lstm_signals"], "a", "import pandas", 1),
    }
    for number in range(options.rounds):
        rounds.append([measure(arguments, f"{cache}{number}") for arguments, cache, *_ in jobs.values()])
    medians = dict(zip(jobs, np.median(rounds, axis=0), strict=True))
    for name, (*_, yardstick, target) in jobs.items():
        seconds, memory = medians[name]
        ratio = f"{seconds / medians[yardstick][0]:.2f} of {yardstick} | {target}" if yardstick else "|"
        print(f"| {name} | {seconds:.2f} s | {memory:.2f} GB | {ratio} |")


def sizes(options):
    once = {"indicator": LSTM, "add": "addstrategy(Mine)"}
    free = ["--commission-bps", "0", "--slippage-bps", "0"]  # or no trial would trade the short bars
    Path("held.csv").write_text("ticker,shares\n")
    Path("mine.py").write_text("from sklearn.linear_model import Ridge\nridge = Ridge(1000)\n")
    account = ["--holdings", "held.csv", "--cash", "10000", "--allow-stale"]
    backtest = [*COMMAND, "backtest", "--csv", "BARS"]
    doors = {  # the first finds the cache empty, and the others find it full
        "backtest, cold": [*backtest, "--out", "RUN"],
        "backtest --no-html": [*backtest, "--no-html", *free, "--out", "OTHER"],
        "backtest --no-html --forecaster": [*backtest, "--no-html", "--forecaster", "mine.py:ridge"],
        "compare": [*COMMAND, "compare", "RUN", "OTHER"],
        "forecast": [*COMMAND, "forecast", "--csv", "BARS"],
        "forecast --holdings --log": [*COMMAND, "forecast", "--csv", "BARS", *account, "--log", "LOG"],
        "score": [*COMMAND, "score", "LOG"],
        "prices": [*COMMAND, "prices", "--csv", "BARS"],
        "audit --cuts 1": [*COMMAND, "audit", "--cuts", "1", "--csv", "BARS"],
        "tune --trials 2": [*COMMAND, "tune", "--trials", "2", *free, "--cutoff", "CUTOFF", "--csv", "BARS"],
        "features": ["-c", LOAD + "ls.features(bars)", "BARS"],
        "walk_forward, cold": ["-c", LOAD + "ls.walk_forward(bars, cache=False)", "BARS"],
        "run_backtest": ["-c", LOAD + "ls.run_backtest(bars).summary", "BARS"],
        "indicator": [script("once.py", mode="", **once), "BARS"],
        "indicator, preload=False": [script("next.py", mode="preload=False", **once), "BARS"],
    }
    stand_ins = []
    for count in options.bars:
        bars, _ = planted_bars(count=count, freq="B" if count < 10_000 else "5min")
        bars.to_csv(f"{count}.csv")
        places = {name: f"{name}-{count}" for name in ("RUN", "OTHER", "LOG")}
        stand_ins.append(places | {"BARS": f"{count}.csv", "CUTOFF": bars.index[count * 4 // 5].date()})
    for name, arguments in doors.items():
        if not name.startswith(tuple(options.without)):
            cells = [measure([own.get(word, word) for word in arguments], "home") for own in stand_ins]
            print(f"| {name} |", " | ".join(f"{s:.1f} s, {gb:.1f} GB" for s, gb in cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["targets", "sizes"])
    parser.add_argument("--csv", type=lambda text: Path(text).resolve(), help="for targets: 15 years of days")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bars", type=int, nargs="+", default=[250, 4000, 40_000, 400_000])
    parser.add_argument("--without", nargs="+", default=[], help="for sizes: the doors to leave out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        {"targets": targets, "sizes": sizes}[options.part](options)
