"""What `run_backtest` and `run_universe` return."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .. import wording
from ..errors import InputError
from ..evaluation.findings import Verdict
from ..evaluation.run import BENCHMARK, CUSTOM, Run
from ..evaluation.scores import Scores
from ..evaluation.verdict import judge
from ..settings import Settings
from ..trading.accounts import account_keys
from . import briefing, page, records, ticker_folders
from . import folder as run_folder
from . import tearsheet as tearsheets
from .csv_text import as_csv
from .notebooks import as_figure
from .rendering import plotly_script
from .saved_runs import keep_if_other


def refuse_unknown_tearsheets(settings: Settings, portfolio: bool, custom: bool) -> None:
    if not (settings.forecasts or settings.forecaster):  # or there are accounts whose names are not known yet
        further = [*[CUSTOM] * custom, *[BENCHMARK] * bool(settings.benchmark)]
        tearsheets.file_names(settings, (*account_keys(portfolio), *further))


class Result:
    """A finished backtest, of one ticker or of many. Each score is computed when it is first asked for.

    Examples
    --------
    >>> result = run_backtest(load_prices(demo=True))  # doctest: +SKIP
    >>> print(result.verdict)  # doctest: +SKIP
    >>> result.strategy_scores.loc["lstm", "sharpe"]  # doctest: +SKIP
    >>> result.save("reports/nasdaq")  # doctest: +SKIP
    """

    def __init__(self, run: Run, folders: ticker_folders.TickerFolders | None = None) -> None:
        self.run, self.scores, self._folders = run, Scores(run), folders

    @property
    def settings(self) -> Settings:
        """The settings in force, with every default filled in."""
        return next(iter(self.run.models["lstm"].values())).settings

    @property
    def name(self) -> str:
        if self.run.portfolio:
            return wording.counted(len(self.screen), "ticker") + ", pooled" * self.settings.pooled
        return str(self.run.bars.attrs.get("name", "prices"))

    @cached_property
    def verdict(self) -> Verdict:
        """Whether to believe the backtest: `skill`, `p_value` and `text`."""
        return judge(self.run, self.scores)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return records.summary(self.run, self.scores, self.verdict, self._folder_names)

    @property
    def forecast_scores(self) -> pd.DataFrame:
        """A row per model. `mse`, `rmse`, `mae` and `r2` are on prices, `rmse_vs_naive` on log returns."""
        return self.scores.forecast

    @property
    def volatility_scores(self) -> pd.DataFrame:
        """A row per model: QLIKE, and the coverage and width of its 90% band."""
        return self.scores.volatility

    @property
    def strategy_scores(self) -> pd.DataFrame:
        """A row per strategy, after costs. Returns and drawdowns are fractions."""
        return self.scores.strategies

    @property
    def screen(self) -> pd.DataFrame:
        """Of many tickers: a row each, ranked by `p_corrected`, with status, scores and latest forecast."""
        if self.run.screen is None:
            raise AttributeError("A backtest of one ticker has no screen.")
        return self.run.screen

    @property
    def failures(self) -> dict[str, str]:
        """Why each ticker that failed did."""
        return self.run.failures

    @property
    def rank_scores(self) -> pd.DataFrame:
        """Of many tickers: a row per model, with the mean `rank_correlation` and the same `from_open`."""
        return self.scores.ranking.scores

    @property
    def quantile_returns(self) -> pd.DataFrame:
        """Of many tickers: the mean return over that of all, by quantile of expected return, lowest first."""
        return self.scores.ranking.quantiles

    @property
    def forecasts(self) -> Any:
        """A row per bar that has a forecast, dated by the bar it was made on.

        Of many tickers: a dict of each one's table, as `walk_forward` returns it.
        """
        if self.run.portfolio:
            return {name: forecasts.lines for name, forecasts in self.run.models["lstm"].items()}
        return records.forecast_rows(self.run)

    @property
    def returns(self) -> pd.DataFrame:
        """Each account's simple return on each bar, after costs."""
        return records.return_rows(self.run.ledgers)

    @property
    def yearly_returns(self) -> pd.DataFrame:
        """The same for each calendar year. The first and the last may be partial."""
        return self.scores.yearly_returns

    @property
    def fills(self) -> pd.DataFrame:
        """A row per fill. `size` is in signed shares; `commission` and `slippage` are money."""
        return records.fill_rows(self.run.ledgers).drop(columns=[] if self.run.portfolio else "ticker")

    @property
    def trades(self) -> pd.DataFrame:
        """A row per round trip: its entry, exit, bars held and profit. One still open has no exit."""
        return records.trade_rows(self.run.ledgers).drop(columns=[] if self.run.portfolio else "ticker")

    @property
    def weights(self) -> pd.DataFrame:
        """Positions over equity at each close: a column per account, or per ticker of the portfolio."""
        if self.run.portfolio:
            return self.run.ledgers["lstm"].weights
        return pd.DataFrame({key: ledger.weights.iloc[:, 0] for key, ledger in self.run.ledgers.items()})

    def plot(self, chart: str = "equity") -> Any:
        """One of the page's charts, as a plotly figure. A notebook draws it; elsewhere call its `show()`.

        Besides `equity`, one ticker has `position`, `forecast`, `skill` and `volatility`, and many have
        `holdings`, `profits`, `skill` and `quantiles`.
        """
        known = []
        for one in page.charts(self.run, self.scores):
            if one.key == chart:
                return as_figure(one)
            known.append(one.key)
        raise InputError(f"There is no chart {chart!r}. This result has {', '.join(known)}.")

    def files(
        self, tearsheet: bool = True, *, under_overview: bool = False, share_charts: bool = False
    ) -> dict[str, bytes]:
        """The run folder, as the content of each file by its name. `tearsheet=False` leaves those out.

        A page that is `under_overview` links back to the folder above, and can `share_charts` with it.
        """
        run, settings, folders = self.run, self.settings, self._folders
        if run.portfolio:  # an unpooled strategy has its tearsheets in the tickers' folders
            settings = settings.replace(
                tearsheets=[key for key in settings.tearsheets if key != CUSTOM or settings.pooled]
            )
        sheets = tearsheets.file_names(settings, run.ledgers) if settings.html and tearsheet else {}
        begun = {file: self._tearsheet(key) for key, file in sheets.items()}
        frames = {
            "returns.csv": self.returns,
            "fills.csv": self.fills,
            "trades.csv": self.trades,
            "weights.csv": self.weights,
        }
        frames |= {"screen.csv": self.screen} if run.portfolio else {"forecasts.csv": self.forecasts}
        if run.portfolio and CUSTOM in run.ledgers:
            frames["weights-custom.csv"] = run.ledgers[CUSTOM].weights
        files = {
            "summary.json": records.as_json(self.summary),
            **{name: as_csv(frame) for name, frame in frames.items()},
            **records.inputs_to_repeat(run, self.settings, folders.pool if folders else run.market.pool),
        }
        if settings.html:
            links = {
                "tearsheets": sheets,
                "pages": {ticker: f"{name}/report.html" for ticker, name in self._folder_names.items()},
                "overview": "../report.html" if under_overview else None,
                "library": f"../{ticker_folders.LIBRARY}" if share_charts else None,
            }
            text = page.report(self.name, run, self.scores, self.verdict, self.settings, **links)
            files["report.html"] = records.encoded(text)
            if folders and folders.share_charts and folders.tickers:
                files[ticker_folders.LIBRARY] = plotly_script().encode()
        return files | {file: drawn.result() for file, drawn in begun.items()}

    def save(self, folder: run_folder.Place, *, on_kept: Callable[[Path], None] | None = None) -> Path:
        """Write the run folder, replacing an earlier run's files and no others. Returns its path.

        With `on_kept`, an earlier run with other settings is first copied, and that is called with the copy.
        """
        if self._folders:
            ticker_folders.check(folder, self._folders.tickers)
        files = self.files()
        if on_kept and (kept := keep_if_other(Path(folder), files)):
            on_kept(kept)
        if self._folders:
            # A pooled ticker's forecasts come from all the bars, so only the whole run repeats them.
            whole = {
                "settings.toml": records.settings_to_repeat(
                    self.run, self.settings, self._folders.pool, "../"
                )
            }
            self._folders.save(folder, whole if self.settings.pooled else {})
        return run_folder.write(folder, files)

    @property
    def _folder_names(self) -> dict[str, str]:
        return {
            ticker: ticker_folders.ticker_folder(ticker)
            for ticker in (self._folders.tickers if self._folders else ())
        }

    def _tearsheet(self, key: str) -> Future[bytes]:
        run, settings = self.run, self.run.settings
        rival = BENCHMARK if BENCHMARK in run.ledgers and key != BENCHMARK else run.held
        note = f"After costs of {run.market.costs}."
        if settings.fill == "close":
            note += f" Orders fill {briefing.fills(settings)}."
        return tearsheets.draw(
            self.name,
            *(run.ledgers[one].returns.rename(run.label(one)) for one in (key, rival)),
            interval=settings.interval or "1d",
            periods=self.scores.periods_per_year,
            note=note,
            risk_free=settings.cash_rate,
        )

    def _repr_html_(self) -> str:
        return page.notebook(self.name, self.run, self.scores, self.verdict)

    def __repr__(self) -> str:
        return f"<Result for {self.name!r}, {len(self.run.market.dates):,} bars. {self.verdict.headline}>"


UniverseResult = Result
