"""Telling the user what loading did to the prices."""

from __future__ import annotations

from functools import partial

import pandas as pd

from ..prices import sources
from ..prices.loading import Loader
from ..settings import Settings
from .progress import say


def noted_sources(settings: Settings) -> dict[str, Loader]:
    """As `sources`. Each prints its repairs as it loads, after its name if there are several."""

    def load(prefix: str, loader: Loader) -> pd.DataFrame:
        for repair in (bars := loader()).attrs["repairs"]:
            say(prefix + repair)
        return bars

    loaders = sources(settings)
    return {name: partial(load, f"{name}: " * (len(loaders) > 1), one) for name, one in loaders.items()}
