"""Telling the user what loading did to the prices."""

from functools import partial

import pandas as pd

from ..prices import sources
from ..prices.loading import Loader
from ..settings import Settings
from .progress import say


def noted_sources(settings: Settings) -> dict[str, Loader]:
    """As `sources`. Each loads once, and prints its repairs, after its name if there are several."""

    loaders = sources(settings)
    several = len(loaders) > 1

    def load(name: str) -> pd.DataFrame:
        bars = loaders.pop(name)()  # a loader holds its file's text
        for repair in bars.attrs["repairs"]:
            say(f"{name}: " * several + repair)
        return bars

    return {name: partial(load, name) for name in loaders}
