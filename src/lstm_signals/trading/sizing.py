"""From target weights and an account to orders. The strategies, the replay and `forecast` all call this."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

type Fees = Callable[[float, float], float]
"""Of a size and a price, in money."""

DRIFT = 0.1
"""Prices move a lone position off its target. It is put back once it is this share of equity away."""
DUST = 1e-6
"""No order is placed for less than this share of equity, except to close a position."""


class Band(NamedTuple):
    """A position is left alone while it is within a share of the equity, plus a share of its ideal size."""

    of_equity: float = 0
    of_position: float = 0


class Order(NamedTuple):
    """`size` signed shares of the ticker in this `place`, to bring it to `weight`."""

    place: int
    size: float
    weight: float


def size_orders(
    positions: Iterable[tuple[int, float, float, float]],
    equity: float,
    cash: float,
    band: Band,
    fees: Fees,
    lot: float | None,
) -> list[Order]:
    """The orders for an account, sales first. At the given prices they never spend more than its cash.

    A position is a ticker's place, its target weight (NaN to leave it be), the shares held and the price.
    """
    equity = max(equity, 0)
    dust, slack, share = DUST * equity, (band.of_equity + DUST) * equity, band.of_position
    moves, spare = [], []
    for place, weight, held, price in positions:
        if not (held or weight) or weight != weight:
            continue
        ideal = in_lots(weight * equity / price, lot) * price if lot else weight * equity
        gap = ideal - held * price
        if held * ideal <= 0 or abs(gap) > slack + share * abs(ideal):
            moves.append((gap, place, weight, held, price))
        elif gap < -dust:
            spare.append((gap, place, weight, held, price))
    if not moves:
        return []

    # Positions inside their band can hold the cash that an entry needs. The largest give it up first.
    shortfall = sum(move[0] for move in moves) - cash
    while spare and shortfall > dust:
        spare.remove(largest := min(spare))
        moves.append(largest)
        shortfall += largest[0]

    orders = []
    for gap, place, weight, held, price in sorted(moves):
        size = in_lots(gap / price, lot) if weight * equity else -held
        size = affordable(size, held, price, cash, fees, lot)
        if abs(size) * price > dust or (held and size == -held):
            orders.append(Order(place, size, weight if equity else 0.0))
            cash -= size * price + fees(size, price)
    return orders


def affordable(size: float, held: float, price: float, cash: float, fees: Fees, lot: float | None) -> float:
    """As much of an order as the cash pays for. The part that closes a position is never refused."""
    closing = math.copysign(min(abs(size), abs(held)), size) if size * held < 0 else 0.0
    if not (opening := size - closing):
        return size
    if closing:
        cash -= closing * price + fees(closing, price)
    if opening * price + fees(opening, price) <= cash * (1 - 1e-12):
        return size
    if size < 0 or cash <= 0:
        return closing
    most = in_lots((cash - fees(cash / price, price)) / price * (1 - 1e-12), lot)
    if lot and most * price + fees(most, price) > cash:
        most -= lot
    return closing + min(opening, most) if most > DUST * opening else closing


def in_lots(size: float, lot: float | None) -> float:
    """Rounded toward zero, though not for a floating-point error."""
    return round(math.trunc(round(size / lot, 6)) * lot, 12) if lot else size
