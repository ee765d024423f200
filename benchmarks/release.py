"""Whole cold backtests, with pages, against an earlier release whose source folder is given."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
from planted import planted_bars
from speed import COMMAND, measure


def stocks(folder, count):
    """Of the files that cover 24 years with prices above zero, those most traded in their last year."""
    turnover = {}
    for file in sorted(folder.glob("*.csv")):
        if (
            file.stat().st_size > 300_000
            and len(bars := pd.read_csv(file)) >= 6000
            and bars.iloc[:, 1:6].gt(0).all(axis=None)
        ):
            turnover[file] = (bars["Close"] * bars["Volume"]).tail(252).median()
    return pd.Series(turnover).nlargest(count).index


def compare(label, arguments, earlier):
    seconds, memory = measure([*COMMAND, "backtest", *arguments, "--out", "now"], "cache-now")
    print(f"| {label} | {seconds:.0f} s, {memory:.1f} GB |", end=" ", flush=True)
    with mock.patch.dict(os.environ, PYTHONPATH=str(earlier)):
        before, held = measure([*COMMAND, "backtest", *arguments, "--out", "before"], "cache-before")
    print(f"{before:.0f} s, {held:.1f} GB | {before / seconds:.1f}x |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "earlier", type=lambda text: Path(text).resolve(), help="the src folder of that release"
    )
    parser.add_argument("--corpus", type=lambda text: Path(text).resolve(), help="a folder of Yahoo's files")
    parser.add_argument("--stocks", type=int, nargs="*", default=[80, 500])
    parser.add_argument("--bars", type=int, nargs="*", default=[400_000])
    options = parser.parse_args()
    for count in options.bars:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            planted_bars(count=count, freq="5min")[0].to_csv("bars.csv")
            compare(f"{count:,} bars", ["--csv", "bars.csv"], options.earlier)
    files = stocks(options.corpus, max(options.stocks)) if options.stocks else []
    for count in options.stocks:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            compare(
                f"{count} stocks, pooled",
                ["--pooled", "--stock-splits", "none", "--csv", *files[:count]],
                options.earlier,
            )
