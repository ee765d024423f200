"""The split test on a folder of Yahoo's daily files: how many stop, and how many planted splits it catches.

Targets: at most 1.5% of the files stop, and at least 95% of the splits in much-traded stocks are caught.
The test's constants were chosen on the even-numbered files, in order of name; the odd ones confirm them.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from lstm_signals import InputError, load_prices

RATIOS = {"3:2": 1.5, "2": 2, "3": 3, "4": 4, "10": 10, "2:3": 2 / 3, "1:2": 0.5, "1:5": 0.2, "1:10": 0.1}
MUCH_TRADED = 1e7  # dollars a day: the median of the last 63
PRICES = ["open", "high", "low", "close"]


def caught(bars, row, answer):
    """Whether loading asks about a split at this row, in a file whose adjusted close misses it too."""
    planted = bars.copy()
    planted.attrs = {}
    planted.iloc[:row, :5] *= [*[RATIOS[answer]] * 4, 1 / RATIOS[answer]]
    try:
        load_prices(planted.assign(adj_close=planted["close"]))
    except InputError as error:
        return f"{bars.index[row].date()}=" in str(error)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["even", "odd"], default="odd")
    parser.add_argument("--every", type=int, default=1, help="Take one in so many of that half's files.")
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.csv"))[options.half == "odd" :: 2 * options.every]
    rng = np.random.default_rng(0)
    stops = defaultdict(list)
    catches = defaultdict(list)
    counts = Counter()
    for file in files:
        try:
            bars = load_prices(file)
        except InputError as error:
            stops["as a split" if "split that" in str(error) else "otherwise"].append(file.stem)
            continue
        counts["bars"] += len(bars)
        counts["dropped"] += pd.read_csv(file, usecols=["Close"])["Close"].count() - len(bars)
        counts["blanked"] += bars[PRICES].isna().any(axis=1).sum()
        counts["changed by a second loading"] += not load_prices(bars).equals(bars)
        rows = np.flatnonzero((bars["close"] * bars["volume"]).rolling(63).median() > MUCH_TRADED)
        for answer in ("3:2", rng.choice(list(RATIOS)[1:])) if len(rows) > 250 else ():
            row = rng.choice(rows)
            catches[answer].append(caught(bars[max(0, row - 250) : row + 250], min(row, 250), answer))
    for why, names in stops.items():
        print(f"{len(names)} of {len(files)} files ({len(names) / len(files):.2%}) stop {why}:", *names)
    for answer in filter(catches.get, RATIOS):
        print(f"{answer:>5}: caught {np.mean(catches[answer]):.1%} of {len(catches[answer])}")
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
