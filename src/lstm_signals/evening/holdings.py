"""The shares and the cash of a real account."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..prices.cleaning import decimal_of
from ..prices.numbers import read_numbers
from ..settings import Settings
from ..wording import listing
from .sheets import read_sheet


class Holdings(NamedTuple):
    shares: pd.Series
    """Signed, by ticker."""
    cash: float


def read_shares(path: Path, tickers: Collection[str], settings: Settings) -> pd.Series:
    """The shares of each ticker that the file names. Case does not matter; another ticker is refused."""
    table = read_sheet(path, ("ticker", "shares"))
    shares = read_numbers(table, 1, decimal_of(table, [1], [1], settings))
    table.refuse(np.isnan(shares), 1, "is not a number of shares. Write 0 for none.")
    table, shares = table.rows(shares != 0), shares[shares != 0]
    names = table.cells[0].str.upper().map({ticker.upper(): ticker for ticker in tickers})
    problem = f"is not among the tickers: {listing(list(tickers))}. Add its prices, or take the row out."
    table.refuse(names.isna(), 0, problem)
    table.refuse(names.duplicated(), 0, "is there twice. Give one row, with the total.")
    return pd.Series(shares, names.tolist())
