"""Several tickers at once: how they are trained, how they are held, and where the work runs."""

from pydantic import Field

from .base import Group


class UniverseSettings(Group):
    """Many tickers"""

    pooled: bool = False
    """Train one ensemble over all the tickers, in place of one for each."""
    top: int | None = Field(None, ge=1)
    """Hold just this many tickers, and with --allow-short as many short. Default: chosen by its record."""
    most_traded: int | None = Field(None, ge=2)
    """Limit the portfolio, on each day, to this many tickers: those with the most money traded lately."""
    portfolio_band: float = Field(0.25, ge=0, lt=1)
    """Leave a portfolio's position alone while its size is within this share of the ideal."""
    ticker_reports: bool = False
    """Give each ticker its own accounts and folder even when there are more than 50."""
    ticker_tearsheets: bool = False
    """Render a tearsheet for each ticker, and not only the portfolio's."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Processes to spread tickers and trials over. Default: one per core."""
    scheduler: str | None = None
    """Spread them over the Dask cluster whose scheduler is at this address, such as tcp://host:8786."""


PORTFOLIO_ONLY = frozenset({"top", "most_traded", "portfolio_band"})
TIMING_ONLY = frozenset({"target_volatility", "rebalance_band", "holding_bars", "fill"})
"""The settings of the ranking rule, which holds many tickers, and of the timing rule, which holds one."""
MANY_ONLY = PORTFOLIO_ONLY | {"ticker_reports", "ticker_tearsheets", "scheduler"}
