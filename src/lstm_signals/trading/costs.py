"""The price of every fill and of every day held. The rules, the broker, the replay and the report read it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..intervals import DAYS_A_YEAR
from ..settings import Settings


@dataclass(frozen=True, kw_only=True)
class Costs:
    """The settings of the same names. A half-spread is a share of the price."""

    commission_bps: float
    slippage_bps: float
    spread: bool
    fee_per_order: float
    fee_per_share: float
    borrow_rate: float
    cash_rate: float
    lot: float | None

    @classmethod
    def of(cls, settings: Settings) -> Costs:
        return cls(**{name: getattr(settings, name) for name in COST_SETTINGS})

    def fees(self, size: float, price: float) -> float:
        """Commission and fees of an order, in money."""
        return abs(size) * (price * self.commission_bps / 1e4 + self.fee_per_share) + self.fee_per_order

    def fill_price(self, size: float, quote: float, half_spread: float) -> float:
        """What a market order pays or gets, when the bar's own price is `quote`."""
        slippage = max(self.slippage_bps / 1e4, half_spread * self.spread)
        return quote * (1 + slippage if size > 0 else 1 - slippage)

    def per_side(self, price: Any, half_spread: Any, value: Any) -> Any:
        """All that a market order for this `value` costs, as a share of it. Takes arrays too."""
        slippage = np.maximum(self.slippage_bps / 1e4, half_spread * self.spread)
        return self.commission_bps / 1e4 + slippage + self.fee_per_share / price + self.fee_per_order / value

    def carry(self, cash: float, short_value: float, days: float) -> tuple[float, float]:
        """Interest earned and borrowing fees paid over calendar days. A short sale's proceeds earn none."""
        interest = max(cash - short_value, 0) * ((1 + self.cash_rate) ** (days / DAYS_A_YEAR) - 1)
        return interest, short_value * self.borrow_rate * days / DAYS_A_YEAR

    def risk_free(self, periods: float) -> float:
        """The interest on cash for one bar, of so many a year."""
        return (1 + self.cash_rate) ** (1 / periods) - 1

    def __str__(self) -> str:
        parts = {
            f"{self.commission_bps + self.slippage_bps:g} bp a side ({self.commission_bps:g} commission, "
            f"{self.slippage_bps:g} slippage)": True,
            f"{self.fee_per_order:g} an order": self.fee_per_order,
            f"{self.fee_per_share:g} a share": self.fee_per_share,
            f"{100 * self.borrow_rate:g}% a year to borrow shares": self.borrow_rate,
            f"less {100 * self.cash_rate:g}% a year on cash": self.cash_rate,
            f"in lots of {self.lot or 0:g}": self.lot,
        }
        return ", ".join(text for text, applies in parts.items() if applies)


COST_SETTINGS = frozenset(field.name for field in fields(Costs))
