"""The account, its costs, the trading rule and the baselines."""

from __future__ import annotations

from datetime import date
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from .base import Group, Pairs, Place


class TradingSettings(Group):
    """Trading"""

    cash: float = Field(100_000, gt=0, le=1e15)
    """Starting cash."""
    commission_bps: float = Field(2, ge=0, le=1000)
    """Commission per side, in basis points of the value traded."""
    slippage_bps: float = Field(3, ge=0, le=1000)
    """Slippage per side, in basis points of the price."""
    fill: Literal["open", "close"] = "open"
    """Fill at the next bar's open, or at the close that the order was decided on (optimistic)."""
    allow_short: bool = False
    """Sell short when the expected return is low enough. Never levered; no borrowing fee is charged."""
    holding_bars: float = Field(60, ge=1)
    """Likely holding period. The usual expected return over it is set against the cost of a trade."""
    target_volatility: float | None = Field(None, gt=0)
    """Volatility per bar at which the position is full. Default: the series' own typical forecast."""
    rebalance_band: float = Field(0.15, ge=0, le=1)
    """Leave a position alone while its weight is within this distance of the ideal."""
    strategy: Place = None
    """Your own Backtrader strategy, as FILE.py or FILE.py:Class, to run beside the others."""
    param: Pairs[bool | int | float | str] = Field(default_factory=dict)
    """Parameters of --strategy, as NAME=VALUE."""


class BaselineSettings(Group):
    """Baselines and scoring"""

    test_start: date | None = None
    """First close that is scored, and first bar traded. It changes no forecast."""
    sma_window: PositiveInt = 60
    """Bars in the SMA forecast."""
    ema_decay: float = Field(0.5, ge=0, lt=1)
    """Weight that the EMA forecast gives to its previous value."""
    sma_cross: tuple[PositiveInt, PositiveInt] = (20, 60)
    """Fast and slow period of the SMA crossover."""
    ema_cross: tuple[PositiveInt, PositiveInt] = (12, 26)
    """Fast and slow period of the EMA crossover."""
    forecasts: Place = None
    """File of your own model's forecasts, a column per model, dated by the bar they were made on."""

    @model_validator(mode="after")
    def _fast_before_slow(self) -> Self:
        for name, (fast, slow) in (("--sma-cross", self.sma_cross), ("--ema-cross", self.ema_cross)):
            if fast >= slow:
                raise ValueError(f"{name} is {fast} {slow}; the fast period comes first and must be shorter")
        return self
