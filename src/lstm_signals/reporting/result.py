"""What `run_backtest` returns."""

from __future__ import annotations

from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..evaluation import STATISTICS
from ..evaluation.run import STRATEGIES, Run
from ..evaluation.scores import Scores, score
from ..evaluation.verdict import Verdict, judge
from ..settings import Settings
from . import folder as run_folder
from . import page, records
from . import tearsheet as tearsheets


def preload(settings: Settings) -> None:
    """Begin the slowest import that saving will need, in another process, and refuse a wrong tearsheet."""
    if not settings.html:
        STATISTICS.start()
        return
    if not settings.forecasts:  # or there are strategies whose names are not known yet
        tearsheets.file_names(settings, (*STRATEGIES, *["custom"] * bool(settings.strategy)))
    tearsheets.QUANTSTATS.start()  # the statistics process starts later, while the tearsheet is drawn


class Result:
    """A finished backtest. Each score is computed when it is first asked for.

    Parameters
    ----------
    tearsheet
        The LSTM's, if `tearsheet.begin` has already started on it.

    Examples
    --------
    >>> result = run_backtest(load_prices(demo=True))  # doctest: +SKIP
    >>> print(result.verdict)  # doctest: +SKIP
    >>> result.strategy_scores.loc["lstm", "sharpe"]  # doctest: +SKIP
    >>> result.save("reports/nasdaq")  # doctest: +SKIP
    """

    def __init__(self, run: Run, tearsheet: Future[bytes] | None = None) -> None:
        self.run = run
        self._begun: dict[str, Future[bytes] | None] = {"lstm": tearsheet}

    @property
    def settings(self) -> Settings:
        """The settings in force, with every default filled in."""
        return self.run.settings

    @property
    def name(self) -> str:
        return str(self.run.bars.attrs.get("name", "prices"))

    @cached_property
    def scores(self) -> Scores:
        return score(self.run)

    @cached_property
    def verdict(self) -> Verdict:
        """Whether to believe the backtest: `skill`, `p_value` and `text`."""
        return judge(self.run, self.scores)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return records.summary(self.run, self.scores, self.verdict)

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
    def forecasts(self) -> pd.DataFrame:
        """A row per bar that has a forecast, dated by the bar it was made on."""
        return records.forecast_rows(self.run)

    @property
    def returns(self) -> pd.DataFrame:
        """Each strategy's simple return on each bar, after costs."""
        return records.return_rows(self.run.ledgers)

    @property
    def fills(self) -> pd.DataFrame:
        """A row per fill. `size` is in signed shares; `commission` and `slippage` are money."""
        return records.fill_rows(self.run.ledgers).drop(columns="ticker")

    def files(self, tearsheet: bool = True) -> dict[str, bytes]:
        """The run folder, as the content of each file by its name. `tearsheet=False` leaves those out."""
        run, settings = self.run, self.settings
        sheets = tearsheets.file_names(settings, run.ledgers) if settings.html and tearsheet else {}
        begun = {
            file: self._begun.pop(name, None)
            or tearsheets.begin(self.name, run.ledgers, run.bars.index, settings, name, run.custom_name)
            for name, file in sheets.items()
        }
        files = {
            "summary.json": records.as_json(self.summary),
            "forecasts.csv": records.as_csv(self.forecasts),
            "returns.csv": records.as_csv(self.returns),
            "fills.csv": records.as_csv(self.fills),
            **records.inputs_to_repeat(run),
        }
        if settings.html:
            files["report.html"] = records.encoded(page.report(run, self.scores, self.verdict, sheets))
        return files | {file: drawn.result() for file, drawn in begun.items()}

    def save(self, folder: run_folder.Place) -> Path:
        """Write the run folder, replacing an earlier run's files and no others. Returns its path."""
        return run_folder.write(folder, self.files())

    def _repr_html_(self) -> str:
        return page.notebook(self.run, self.scores, self.verdict)

    def __repr__(self) -> str:
        return f"<Result for {self.name!r}, {len(self.run.bars):,} bars. {self.verdict.headline}>"
