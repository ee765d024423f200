"""The run folders of a portfolio's tickers."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from ..storage import folder_name
from ..trading.market import Pool
from . import folder as run_folder

SHARE_CHARTS_ABOVE = 10
"""With more tickers than this, their pages share one copy of the 5 MB chart library."""
LIBRARY = "plotly.min.js"
FILES = ("summary.json", "settings.toml", "bars.parquet", "screen.csv", *run_folder.ACCOUNT_FILES)


class TickerFolders:
    """Their files wait on disk until they are saved: hundreds of run folders would fill the memory.

    Attributes
    ----------
    pool
        The bars of every ticker that was loaded, even if it failed later.
    tickers
        Those that have a folder.
    """

    def __init__(self, pool: Pool, share_charts: bool) -> None:
        self.pool, self.share_charts, self.tickers = pool, share_charts, list[str]()
        self._root = Path(tempfile.mkdtemp(prefix="lstm-signals-"))
        weakref.finalize(self, shutil.rmtree, self._root, ignore_errors=True)

    def take(self, ticker: str, files: dict[str, bytes]) -> None:
        """Leaves `files` empty."""
        if files:
            self.tickers.append(ticker)
            (folder := self._root / ticker_folder(ticker)).mkdir()
        while files:
            name, content = files.popitem()
            (folder / name).write_bytes(content)

    def save(self, folder: run_folder.Place, replaced: Mapping[str, bytes]) -> None:
        """In place of those of the run that is in `folder` now. Each also gets the `replaced` files."""
        names = {ticker_folder(ticker) for ticker in self.tickers}
        for name in _earlier_folders(folder) - names:
            run_folder.remove(Path(folder, name))
        for name in sorted(names):
            files = {path.name: path.read_bytes() for path in sorted((self._root / name).iterdir())}
            run_folder.write(Path(folder, name), {**files, **replaced})


def ticker_folder(ticker: str) -> str:
    """Never the name of one of the files beside it."""
    taken = PurePath(ticker).suffix.lower() in (".html", ".csv", ".json", ".toml", ".js", ".parquet")
    return folder_name(f"{ticker}/" if taken else ticker)


def check(folder: run_folder.Place, tickers: Iterable[str]) -> None:
    """Refuse a place where a run of these tickers could not be saved."""
    run_folder.check(folder, (*FILES, *run_folder.PAGES))
    for ticker in tickers:
        run_folder.check(Path(folder, ticker_folder(ticker)))


def _earlier_folders(folder: run_folder.Place) -> set[str]:
    try:
        tickers = json.loads(Path(folder, "summary.json").read_bytes())["tickers"]
    except (OSError, ValueError, KeyError):
        return set()
    return {ticker_folder(ticker) for ticker in tickers}
