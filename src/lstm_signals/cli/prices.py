"""`lstm-signals prices`: what was read."""

import argparse
import sys

from ..prices import load_prices
from ..reporting.csv_text import as_csv
from ..settings import Settings
from .progress import say


def run(settings: Settings, options: argparse.Namespace) -> int:
    bars = load_prices(settings=settings)
    for repair in bars.attrs["repairs"]:
        say(repair)
    sys.stdout.write(as_csv(bars).decode())
    return 0
