"""`python -m lstm_signals.backtest`, the same as `lstm-signals backtest`."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main(["backtest", *sys.argv[1:]]))
