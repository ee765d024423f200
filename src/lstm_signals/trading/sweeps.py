"""`optstrategy` sends its Cerebro to other processes, but from Python 3.14 iterators cannot be pickled."""

import ast
import copyreg
import itertools
import sys
from typing import Any

import backtrader as bt


def allow_parallel_sweeps() -> None:
    if sys.version_info >= (3, 14):
        state_of = bt.Cerebro.__getstate__
        # `strats` holds the spent grids of parameters. Each process is handed its own point.
        bt.Cerebro.__getstate__ = lambda cerebro: state_of(cerebro) | {"strats": []}
        copyreg.pickle(itertools.count, _reduce_counter)


def _reduce_counter(counter: "itertools.count[Any]") -> tuple[type, tuple[Any, ...]]:
    """Only its repr shows a counter's place and step without advancing it."""
    return itertools.count, ast.literal_eval(f"{repr(counter).removeprefix('count')[:-1]},)")
