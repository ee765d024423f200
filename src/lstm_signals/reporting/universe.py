"""What `run_universe` returns."""

from __future__ import annotations

import json
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..evaluation.portfolio import Portfolio, as_equal_weight, judge_portfolio
from ..evaluation.verdict import Verdict
from ..evaluation.wording import counted
from ..forecasting.forecasts import Forecasts
from ..prices import digest
from ..settings import Settings
from . import folder as run_folder
from . import overview, records
from . import tearsheet as tearsheets

BARS_FILE = "bars.parquet"
FILES = ("screen.csv", "returns.csv", "fills.csv", "summary.json", "settings.toml", BARS_FILE)


class Spool:
    """The tickers' files, on disk until they are saved: hundreds of run folders would fill the memory."""

    def __init__(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="lstm-signals-"))
        weakref.finalize(self, shutil.rmtree, self._root, ignore_errors=True)

    def take(self, ticker: str, files: dict[str, bytes]) -> None:
        """Leaves `files` empty."""
        (folder := self._root / overview.ticker_folder(ticker)).mkdir()
        while files:
            name, content = files.popitem()
            (folder / name).write_bytes(content)

    def files(self, ticker: str) -> dict[str, bytes]:
        paths = sorted((self._root / overview.ticker_folder(ticker)).iterdir())
        return {path.name: path.read_bytes() for path in paths}


def check(folder: run_folder.Place, tickers: Iterable[str]) -> None:
    """Refuse a place where a run of these tickers could not be saved."""
    run_folder.check(folder, (*FILES, *run_folder.PAGES))
    for ticker in tickers:
        run_folder.check(Path(folder, overview.ticker_folder(ticker)))


class UniverseResult:
    """A finished backtest of many tickers.

    Attributes
    ----------
    settings
        Those in force, with every default filled in.
    screen
        A row per ticker, ranked by `p_corrected`: its status, scores and latest forecast.
    """

    def __init__(
        self,
        settings: Settings,
        pool: Mapping[str, pd.DataFrame],
        forecasts: Mapping[str, Forecasts],
        screen: pd.DataFrame,
        portfolio: Portfolio,
        spool: Spool,
        share_charts: bool,
    ) -> None:
        self.settings, self.screen, self.portfolio = settings, screen, portfolio
        self._pool, self._forecasts, self._spool, self._share_charts = pool, forecasts, spool, share_charts

    @property
    def name(self) -> str:
        return counted(len(self.screen), "ticker") + ", pooled" * self.settings.pooled

    @property
    def failures(self) -> dict[str, str]:
        """Why each ticker that failed did."""
        return self.screen["error"].dropna().to_dict()

    @property
    def forecasts(self) -> dict[str, pd.DataFrame]:
        """Each ticker's table, as `walk_forward` returns it."""
        return {name: forecasts.lines for name, forecasts in self._forecasts.items()}

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the forecasts rank the tickers with skill: `skill`, `p_value` and `text`."""
        return judge_portfolio(self.portfolio, self.screen)

    @property
    def rank_scores(self) -> pd.DataFrame:
        """A row per model: the mean daily `rank_correlation` and its `t`, and the same `from_open`."""
        return self.portfolio.ranking.scores

    @property
    def quantile_returns(self) -> pd.DataFrame:
        """Mean return over that of all tickers, by quantile of expected return, lowest first."""
        return self.portfolio.ranking.quantiles

    @property
    def strategy_scores(self) -> pd.DataFrame:
        """A row per account, after costs. Returns and drawdowns are fractions."""
        return self.portfolio.strategies.rename(index=as_equal_weight, columns=as_equal_weight)

    @property
    def returns(self) -> pd.DataFrame:
        """Each account's simple return after costs, on each date that most tickers traded."""
        return records.return_rows(self.portfolio.ledgers).rename(columns=as_equal_weight)

    @property
    def fills(self) -> pd.DataFrame:
        """A row per fill. `size` is in signed shares; `commission` and `slippage` are money."""
        return records.fill_rows({as_equal_weight(n): one for n, one in self.portfolio.ledgers.items()})

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        dates, settings = self.portfolio.ledgers["lstm"].returns.index, self.portfolio.settings
        tickers = {
            name: {"folder": overview.ticker_folder(name), "digest": digest(self._pool[name])}
            for name in self._forecasts
        }
        return records.plain(
            {
                "format": records.FORMAT,
                "tickers": tickers,
                "failures": self.failures,
                "pooled": settings.pooled,
                "verdict": {n: getattr(self.verdict, n) for n in ("skill", "p_value", "headline", "text")},
                "ranking": self.rank_scores.to_dict("index"),
                "quantiles": self.quantile_returns.to_dict("index"),
                "trading": {
                    "start": dates[0],
                    "end": dates[-1],
                    "periods_per_year": self.portfolio.periods_per_year,
                    **settings.model_dump(include={"cash", "commission_bps", "slippage_bps", "fill"}),
                },
                "strategies": self.strategy_scores.to_dict("index"),
                "versions": records.versions(),
            }
        )

    def files(self) -> dict[str, bytes]:
        """The portfolio's files, by name."""
        portfolio, settings = self.portfolio, self.portfolio.settings
        wanted = settings.replace(tearsheets=[n for n in settings.tearsheets if n in portfolio.ledgers])
        sheets = tearsheets.file_names(wanted, portfolio.ledgers) if settings.html else {}
        dates = portfolio.ledgers["lstm"].returns.index
        begun = {
            file: tearsheets.begin(self.name, portfolio.ledgers, dates, settings, name, portfolio.custom_name)
            for name, file in sheets.items()
        }
        files = {
            "summary.json": records.as_json(self.summary),
            "screen.csv": records.as_csv(self.screen),
            "returns.csv": records.as_csv(self.returns),
            "fills.csv": records.as_csv(self.fills),
            "settings.toml": self._settings_file(BARS_FILE),
            BARS_FILE: pd.concat(self._pool, names=["ticker"]).reset_index().to_parquet(index=False),
        }
        if settings.html:
            page = overview.report(self.name, portfolio, self.screen, self.verdict, sheets, self.settings)
            files |= {
                "report.html": records.encoded(page),
                **(overview.chart_library() if self._share_charts else {}),
            }
        return files | {file: overview.with_benchmark_note(drawn.result()) for file, drawn in begun.items()}

    def save(self, folder: run_folder.Place) -> Path:
        """Write the portfolio's files and a run folder per ticker, in place of an earlier run's."""
        check(folder, self._forecasts)
        files, outdated = self.files(), _ticker_folders(folder)
        # A pooled ticker's forecasts come from all the bars, so only the whole run repeats them.
        repeat = {"settings.toml": self._settings_file(f"../{BARS_FILE}")} if self.settings.pooled else {}
        for name in outdated - {overview.ticker_folder(ticker) for ticker in self._forecasts}:
            run_folder.remove(Path(folder, name))
        for ticker in self._forecasts:
            run_folder.write(Path(folder, overview.ticker_folder(ticker)), self._spool.files(ticker) | repeat)
        return run_folder.write(folder, files)

    def _settings_file(self, bars: str) -> bytes:
        """Tickers that could not be loaded are named, so that they still count as tried."""
        tickers = sorted(self.screen.index) if len(self._pool) < len(self.screen) else ()
        return records.as_toml(
            self.settings.replace(
                **dict.fromkeys(("decimal", "date_order", "timezone", "duplicates")),
                **{"csv": [bars], "ticker": tickers, "demo": False, "columns": {}, "stock_splits": "none"},
            )
        )

    def __repr__(self) -> str:
        return f"<UniverseResult for {self.name}. {self.verdict.headline}>"


def _ticker_folders(folder: run_folder.Place) -> set[str]:
    """Those of the run that is in `folder` now."""
    try:
        tickers = json.loads(Path(folder, "summary.json").read_bytes())["tickers"]
    except (OSError, ValueError, KeyError):
        return set()
    return {overview.ticker_folder(ticker) for ticker in tickers}
