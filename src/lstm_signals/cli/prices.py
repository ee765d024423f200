"""`lstm-signals prices`: what was read."""

from __future__ import annotations

import argparse
import sys

from ..prices import load_prices, to_csv
from ..settings import Settings
from .progress import say


def run(settings: Settings, options: argparse.Namespace) -> int:
    bars = load_prices(settings=settings)
    for repair in bars.attrs["repairs"]:
        say(repair)
    sys.stdout.write(to_csv(bars))
    return 0
