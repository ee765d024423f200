"""`--benchmark`: another series, bought and held on the same dates and costs."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..prices import load_prices
from ..settings import Settings
from .ledger import Ledger
from .market import Market, delisted_after
from .replay import replay
from .sizing import DRIFT, Band

SAVED_AS = "benchmark-"
"""Before its name, in that of its file in a run folder."""


def load_benchmark(settings: Settings) -> pd.DataFrame | None:
    """A file, if there is one of that name or the name looks like one. Otherwise a Yahoo symbol."""
    if not (name := settings.benchmark):
        return None
    path, shared = Path(name), settings.model_dump(include={"end", "interval", "adjust", "offline"})
    shared["stock_splits"] = "none" if settings.stock_splits == ("none",) else ()  # not the dates of another
    is_file = path.is_file() or len(path.parts) > 1 or path.suffix in (".csv", ".txt", ".xlsx", ".parquet")
    try:
        bars = load_prices(path if is_file else name, **shared)
    except InputError as error:
        raise InputError(f"--benchmark is {name}. {error}") from None
    bars.attrs["name"] = bars.attrs["name"].removeprefix(SAVED_AS)
    return bars


def hold_benchmark(bars: pd.DataFrame, market: Market) -> Ledger:
    name, bars = bars.attrs["name"], bars.loc[: market.dates[-1]]
    before = bars.index[bars.index <= market.opens]
    patience = pd.Timedelta(days=delisted_after(market.settings))
    if before.empty or before[-1] < market.opens - patience or bars.index[-1] < market.dates[-1] - patience:
        raise InputError(
            f"--benchmark {name} must have bars from {market.opens:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}, "
            "as the accounts do. Choose another, or narrow the run with --test-start and --end."
        )
    own = Market({name: bars}, market.settings, before[-1])
    ledger = replay(own, np.ones((len(bars), 1)), Band(DRIFT))
    ledger.dates = market.scored
    return ledger
