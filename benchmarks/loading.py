"""A million plain rows: `load_prices` against `pandas.read_csv` with dates parsed. Target: at most 3x."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from lstm_signals.prices import load_prices


def write_rows(path, count):
    rng = np.random.default_rng(0)
    close = 100 * np.exp(np.cumsum(rng.normal(0, 3e-4, count)))
    columns = {"Open": close * 1.0001, "High": close * 1.001, "Low": close * 0.999, "Close": close}
    dates = pd.date_range("2010-01-04", periods=count, freq="min", name="Date")
    pd.DataFrame(columns, dates).round(4).assign(Volume=rng.integers(1, 10**6, count)).to_csv(path)


def timed(read):
    """The frame, and the CPU and elapsed seconds that it took."""
    start = np.array([time.process_time(), time.perf_counter()])
    return read(), np.array([time.process_time(), time.perf_counter()]) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        write_rows(path := Path(folder, "bars.csv"), options.rows)
        for _ in range(options.repeats):
            frame, seconds = timed(lambda: pd.read_csv(path, index_col="Date", parse_dates=True))
            theirs.append(seconds)
            bars, seconds = timed(lambda: load_prices(csv=path))
            ours.append(seconds)
    np.testing.assert_allclose(bars, frame, rtol=1e-12)
    np.testing.assert_array_equal(bars.index, frame.index)
    for clock, one, other in zip(("CPU", "elapsed"), np.min(ours, 0), np.min(theirs, 0), strict=True):
        print(f"{clock}: load_prices {one:.2f} s, read_csv {other:.2f} s, ratio {one / other:.2f}")


if __name__ == "__main__":
    main()
