"""Changing an indicator's minimum period during a run, for it and for all that is built on it.

Backtrader fixes the periods when a strategy is built, but the bar of the first forecast can depend on dates
that have not arrived. An EMA that starts too early is seeded with NaN and never recovers.
"""

from typing import Any

import backtrader as bt

NOT_YET = 2**40


class SetsOwnPeriod:
    """Marks an indicator whose minimum period does not follow from those of its inputs."""


def set_period(indicator: Any, bars: int, wait: bool) -> None:
    """Say that the lines of `indicator` begin at bar number `bars`. With `wait`, so does the strategy."""
    before: dict[int, int] = {}

    def shift(item: Any, change: int) -> None:
        if id(item) not in before:
            before[id(item)] = item._minperiod
            item._minperiod += change
            for bound in getattr(item, "bindings", ()):
                shift(bound, change)

    def follow(node: Any) -> None:
        """Move a node by as much as its slowest input has moved. Nodes come after their inputs."""
        if isinstance(node, SetsOwnPeriod):
            return
        for part in (parts := node.getindicators()):
            follow(part)
        inputs = node.datas if isinstance(node, bt.LineIterator) else node._datas
        sources = [*parts, *(line for data in inputs for line in data.lines)]
        now = max((source._minperiod for source in sources), default=0)
        if change := now - max((before.get(id(s), s._minperiod) for s in sources), default=0):
            for item in (node, *node.lines):
                shift(item, change)

    for item in (*indicator.lines, *[indicator] * wait):
        shift(item, bars - item._minperiod)
    strategy = indicator._owner
    while not isinstance(strategy, bt.Strategy):
        strategy = strategy._owner
    for node in strategy.getindicators():
        follow(node)
    if wait:
        strategy._periodset()
