"""A cold walk-forward, imports included, beside NeuralForecast on the same bars and refit dates."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from lstm_signals import Settings, load_prices
from lstm_signals.forecasting.table import forecast

OURS = "import sys, lstm_signals as ls; ls.walk_forward(ls.load_prices(csv=sys.argv[1]), cache=False)"


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    options = parser.parse_args()
    bars = load_prices(csv=options.csv)
    ours = forecast(bars, Settings(cache=False))
    rows = pd.DataFrame(
        {"y": np.log(bars.close).diff().shift(-1), "refit": bars.index.isin(ours.refits.index)}
    )[:-1]

    our_seconds = np.median([seconds(sys.executable, "-c", OURS, options.csv) for _ in range(3)])
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(given := Path(folder, "returns.csv"))
        job = Path(__file__).with_name("peers") / "neuralforecast_job.py"
        their_seconds = seconds(options.peers, job, given, answer := Path(folder, "forecasts.csv"))
        theirs = pd.read_csv(answer, index_col="ds").LSTM

    actual = rows.y.to_numpy()[theirs.index]
    expected = ours.lines.expected_return.to_numpy()[theirs.index]
    errors = [np.sqrt(np.mean((actual - some) ** 2)) for some in (expected, theirs.to_numpy(), 0)]
    print(f"{rows.refit.sum()} refits, {len(theirs)} forecasts")
    print(f"Ours {our_seconds:.1f} s, theirs {their_seconds:.0f} s: {their_seconds / our_seconds:.0f}x")
    print("RMSE of returns: ours {:.6f}, NeuralForecast {:.6f}, no-change {:.6f}".format(*errors))


if __name__ == "__main__":
    main()
