"""The account, its costs, the trading rule and the baselines."""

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
    spread: bool = True
    """Where earlier bars show a wider half-spread between bid and ask than the slippage, charge that."""
    fee_per_order: float = Field(0, ge=0)
    """Fee for each order that fills, in money."""
    fee_per_share: float = Field(0, ge=0)
    """Fee for each share traded, in money."""
    borrow_rate: float = Field(0, ge=0, le=1)
    """Yearly fee on the value of short positions, such as 0.03 for 3%."""
    cash_rate: float = Field(0, ge=-0.1, lt=1)
    """Yearly interest on cash, such as 0.04 for 4%. It is also the Sharpe ratio's risk-free rate."""
    lot: float | None = Field(None, gt=0)
    """Trade whole multiples of this many shares. Default: any fraction, or 1 with a live broker."""
    fill: Literal["open", "close"] = "open"
    """Fill at the next bar's open, or at the close that the order was decided on (optimistic)."""
    allow_short: bool = False
    """Sell short when the expected return is low enough. A sale is never larger than the equity."""
    holding_bars: float = Field(60, ge=1)
    """Likely holding period of one ticker. The usual return over it is set against the cost of a trade."""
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
    """File of your own forecasts of closes or returns, a column per model, dated when they were made."""
    benchmark: Place = None
    """A ticker or a price file, such as an index fund, to hold beside the strategies and in the tearsheet."""

    @model_validator(mode="after")
    def _fast_before_slow(self) -> Self:
        for name, (fast, slow) in (("--sma-cross", self.sma_cross), ("--ema-cross", self.ema_cross)):
            if fast >= slow:
                raise ValueError(f"{name} is {fast} {slow}; the fast period comes first and must be shorter")
        return self
