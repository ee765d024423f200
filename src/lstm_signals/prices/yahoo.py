"""One download from Yahoo, through yfinance: finished bars, or a message that names the fault."""

import logging
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import sleep
from typing import Any

import pandas as pd

from .. import intervals
from ..errors import DownloadError, InputError
from ..wording import printable
from . import dividends
from .bars import FIELDS, PRICES

SYMBOL = r"[A-Z0-9^][A-Z0-9^.=&_+-]{0,39}"
DAYS_SERVED = {"1h": 730, "90m": 60, "30m": 60, "15m": 60, "5m": 60, "2m": 60, "1m": 8}
"""Bars are built from the first of these that divides them."""
SETTLING = pd.Timedelta(minutes=20)
"""Quotes are delayed, and closing auctions run late."""
ATTEMPTS = 3
_TIMEOUTS = (3, 20)  # seconds to connect, and to read
_ELSEWHERE = "Try again later, or use a file with --csv, or --demo."
_LIMITED = f"Yahoo is limiting requests from this address. {_ELSEWHERE}"
_borrowed = threading.Lock()


class RateLimitError(DownloadError):
    """Yahoo refuses this address, whatever the ticker."""


class Client:
    """The downloads of one run. Once a rate limit has outlasted the retries, no more requests are sent."""

    def __init__(self) -> None:
        self._limited = False

    def download(self, symbol: str, interval: str, adjust: str) -> tuple[pd.DataFrame, pd.Timestamp]:
        if self._limited:
            raise RateLimitError(_LIMITED)
        try:
            return _download(symbol, interval, adjust)
        except RateLimitError:
            self._limited = True
            raise


def now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def served_interval(interval: str | None) -> str:
    """The bars to download. Yahoo's own weeks and months are dated by their start, so they are never used."""
    if interval is None or not intervals.is_intraday(interval):
        return "1d"
    for served in DAYS_SERVED:
        if intervals.seconds(interval) % intervals.seconds(served) == 0:
            return served
    raise InputError(f"Yahoo has no {interval} bars. Use whole minutes, such as --interval 1m.")


def _download(symbol: str, interval: str, adjust: str) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Every finished bar that Yahoo has, in the exchange's zone, and the time when another may be due."""
    from tenacity import (
        Retrying,
        retry_if_exception_type,
        stop_after_attempt,
        stop_after_delay,
        wait_exponential,
    )

    retrying = Retrying(
        sleep=sleep,
        stop=stop_after_attempt(ATTEMPTS) | stop_after_delay(5),
        wait=wait_exponential(),
        retry=retry_if_exception_type(DownloadError),
        reraise=True,
    )
    history, facts = retrying(_request, symbol, interval)
    bars = history.rename(columns=str.lower)[FIELDS].astype(float).rename_axis("date")
    bars[["high", "low"]] = bars[["high", "low"]].replace(0, float("nan"))  # Yahoo's way to say none
    bars["own_close"] = bars["close"]
    if adjust == "all":
        factor = (history["Adj Close"] / history["Close"]).ffill().bfill().fillna(1)
        bars[PRICES] = bars[PRICES].mul(factor, axis=0)
        prices = bars[PRICES].where(bars[PRICES] > 0).assign(dividend=history["Dividends"] * factor.shift())
        if interval == "1d" and len(prices := prices.dropna(subset="close")):
            omitted = dividends.left_out(prices, dividends.yields(prices), factor[prices.index].to_numpy())
            bars["dividend"] = omitted * prices["close"].shift()
    finished, due = _finished(bars.index, interval, facts)
    if not bars["close"][finished].notna().any():
        raise DownloadError(f"Yahoo has no finished {interval} bar of {symbol} yet. {_ELSEWHERE}")
    return bars[finished], due


def _finished(dates: pd.DatetimeIndex, interval: str, facts: Mapping[str, Any]) -> tuple[Any, pd.Timestamp]:
    moment = now().tz_convert(dates.tz)
    length = pd.Timedelta(seconds=intervals.seconds(interval))
    due = moment + min(length, pd.Timedelta(hours=1))
    end = facts["end"]
    closed = end is not None and end + SETTLING <= moment
    if end is not None and not closed:
        due = min(due, end + SETTLING)
    if interval == "1d":
        today = dates.date == moment.date()
        return (dates.date < moment.date()) | (today & (closed and end.date() == moment.date())), due
    quoted = min(moment, facts["quoted"] or moment)
    return (dates + length <= quoted) | (dates < end if closed else False), due


def _request(symbol: str, interval: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    with _quiet_yfinance() as yfinance:
        errors = yfinance.exceptions
        try:
            ticker = yfinance.Ticker(symbol)
            # This skips yfinance's look-up of the zone, which reports any fault as an unknown ticker and
            # remembers bad replies. The bars still come in the zone that their own reply names.
            ticker._tz = "UTC"
            history = ticker.history("max", interval, auto_adjust=False, keepna=True, timeout=_TIMEOUTS)
            metadata = ticker.history_metadata
            session = metadata.get("currentTradingPeriod", {}).get("regular", {})
            if not history.empty:
                return history, {"end": session.get("end"), "quoted": metadata.get("regularMarketTime")}
            reason = ""
        except errors.YFRateLimitError:
            raise RateLimitError(_LIMITED) from None
        except errors.YFTickerMissingError as error:
            reason = printable(getattr(error, "yahoo_reason", None) or "")
        except Exception as error:  # a malformed reply can fail anywhere inside yfinance
            if isinstance(error, OSError) and not isinstance(error, ValueError):
                raise DownloadError(f"Cannot reach Yahoo for {symbol}: no network. {_ELSEWHERE}") from None
            raise DownloadError(
                f"Yahoo is down, or its reply for {symbol} is unreadable. {_ELSEWHERE}"
            ) from error
    if "no data found" in reason.lower():
        raise InputError(
            f"Yahoo does not know the ticker {symbol}. Symbols look like BRK-B, ^GSPC or 7203.T."
        )
    if "not available" in reason:
        raise InputError(f"Yahoo does not serve that range of {interval} bars for {symbol}: {reason}")
    reply = f"an error ({reason})" if reason else "an empty reply"
    raise DownloadError(f"Yahoo sent {reply} for {interval} bars of {symbol}. {_ELSEWHERE}")


@contextmanager
def _quiet_yfinance() -> Iterator[Any]:
    """yfinance, raising its errors and printing nothing. Its settings are global, so they are put back."""
    with _borrowed, warnings.catch_warnings(action="ignore"):
        import yfinance

        warnings.simplefilter("ignore")  # importing it adds a filter in front
        logger, debug = logging.getLogger("yfinance"), yfinance.config.debug
        before = logger.disabled, debug.hide_exceptions
        logger.disabled, debug.hide_exceptions = True, False
        try:
            yield yfinance
        finally:
            logger.disabled, debug.hide_exceptions = before
