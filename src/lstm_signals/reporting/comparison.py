"""Several runs side by side on their common dates: what differs, the scores, and how much of it is luck."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from ..errors import InputError
from ..evaluation import luck
from ..evaluation.findings import Finding
from ..evaluation.performance import drawdown, sharpe
from ..evaluation.run import CUSTOM, LABELS
from ..evaluation.significance import FEWEST_OUTCOMES, LEVEL
from ..trading.costs import COST_SETTINGS
from ..wording import counted, legible, number, p_value
from . import folder as run_folder
from .briefing import span
from .columns import CAGR, FALL, RETURN, SHARPE
from .csv_text import as_csv
from .figures import growth_chart
from .records import encoded
from .rendering import render
from .saved_runs import SavedRun, differences
from .setting_texts import setting_text
from .text_table import Column, Table, tabulate, yes_or_no

SCORES_FILE = "comparison.csv"
SCORES = (
    RETURN,
    CAGR,
    SHARPE,
    FALL,
    Column(
        "sharpe_vs_held",
        "Sharpe lead",
        "+.2f",
        "Its Sharpe ratio less that of simply holding its ticker, or all its tickers in equal shares.",
    ),
    Column(
        "p_best",
        "Could be best",
        lambda chance: "n/a" if np.isnan(chance) else yes_or_no(chance >= LEVEL),
        "No means that it trails the best run by more than luck explains.",
        True,
    ),
    Column(
        "skill",
        "Skill",
        yes_or_no,
        "Whether its own report found skill in the forecasts, without allowing for the other runs.",
    ),
)


class Comparison:
    """The user's strategy if every run has one, or else the LSTM's. `scores` has the best run first."""

    def __init__(self, folders: Sequence[Path]) -> None:
        distinct = {folder.resolve(): folder for folder in folders}
        if len(distinct) < 2:
            raise InputError("compare needs two run folders or more, such as reports/KO reports/KO-run1.")
        above = os.path.commonpath([place.parent for place in distinct])
        self.runs = {
            place.relative_to(above).as_posix(): SavedRun.read(given) for place, given in distinct.items()
        }
        self.periods = min(run.periods_per_year for run in self.runs.values())
        both = _on_common_dates(self.runs)
        self.account = CUSTOM if all(CUSTOM in run.returns for run in self.runs.values()) else "lstm"
        self.returns, self.held = (both.xs(column, axis=1, level=1) for column in (self.account, "held"))
        self.differing = differences([run.settings for run in self.runs.values()])

        rates = pd.Series({name: run.cash_rate for name, run in self.runs.items()})
        ours, theirs = (one - ((1 + rates) ** (1 / self.periods) - 1) for one in (self.returns, self.held))
        ratios, held = (
            one.apply(lambda some: sharpe(some.to_numpy(), self.periods)) for one in (ours, theirs)
        )
        self.tested, growth = len(ours) >= FEWEST_OUTCOMES, (1 + self.returns).prod()
        self.p_value = luck.any_leads(ours, theirs) if self.tested else np.nan
        scores = {
            "total_return": growth - 1,
            "cagr": growth ** (self.periods / len(ours)) - 1,
            "sharpe": ratios,
            "max_drawdown": self.returns.apply(drawdown).min(),
            "sharpe_vs_held": ratios.fillna(0) - held,
            "p_best": luck.could_be_best(ours) if self.tested else np.nan,
            "skill": {name: run.skill for name, run in self.runs.items()},
        }
        order = ratios.fillna(0).sort_values(ascending=False, kind="stable").index
        self.scores = pd.DataFrame(scores).loc[order].rename_axis("run")

    @property
    def caption(self) -> str:
        dates = self.returns.index
        whose = "Your strategy" if self.account == CUSTOM else "The LSTM strategy"
        return f"{whose}, on {counted(len(dates), 'bar')} in common, {span(dates)}"

    @property
    def headline(self) -> str:
        if not self.tested:
            return "There are too few common bars to tell skill from luck."
        best = legible(self.scores.index[0])
        if (self.scores["p_best"] >= LEVEL).sum() == 1:
            return f"{best} beat the other runs by more than luck."
        if self.returns.eq(self.returns.iloc[:, 0], axis=0).all(axis=None):
            return "The runs made the same returns."
        return f"{best} scored best, but luck could explain its lead."

    @property
    def findings(self) -> list[Finding]:
        return [*([self._among_runs(), self._against_holding()] if self.tested else []), *self._cautions()]

    def tables(self, out: Path) -> dict[str, Table]:
        """The `scores` and the `settings` that differ. A run in `out`'s own folder links to its report."""

        def link(name: str) -> str | None:
            report, here = (self.runs[name].folder / "report.html").resolve(), out.resolve()
            near = report.is_file() and report.is_relative_to(here.parent)
            return Path(os.path.relpath(report, here)).as_posix() if near else None

        texts = {
            key: {name: shorten(setting_text(run.settings.get(key)), 80) for name, run in self.runs.items()}
            for key in self.differing
        }
        columns = [Column(key, key, brief=True) for key in self.differing]
        return {
            "scores": tabulate(self.scores, "Run", SCORES, link=link),
            "settings": tabulate(pd.DataFrame(texts, self.scores.index), "Run", columns),
        }

    def save(self, out: Path) -> None:
        if (out / "summary.json").exists():
            raise InputError(
                f"{legible(str(out))} holds a run, which this would replace. Choose another --out."
            )
        best = self.scores.index[0]
        lines = self.returns[self.scores.index].rename(columns=lambda name: f"run {name}")
        labels = {f"run {name}": legible(name) for name in self.runs}
        labels["buy_and_hold"] = f"{LABELS[self.runs[best].held]} in {legible(best)}"
        chart = growth_chart(
            lines.assign(buy_and_hold=self.held[best]), 100, labels.__getitem__, "Value of 100"
        )
        page = render("comparison.html", comparison=self, tables=self.tables(out), chart=chart)
        run_folder.write(out, {"report.html": encoded(page), SCORES_FILE: as_csv(self.scores)})

    def _among_runs(self) -> Finding:
        kept = int((self.scores["p_best"] >= LEVEL).sum())
        evidence = (
            f"Their Sharpe ratios run from {number(self.scores['sharpe'].min())} to "
            f"{number(self.scores['sharpe'].max())}. The test is the {1 - LEVEL:.0%} model confidence set, "
            "which allows for the number of runs."
        )
        if kept == 1:
            return Finding("good", "Every other run trails it by more than luck explains.", evidence)
        some = "Any" if kept == len(self.runs) else f"Any of {kept}"
        return Finding("neutral", f"{some} of the {len(self.runs)} runs could really be the best.", evidence)

    def _against_holding(self) -> Finding:
        leads, tries = self.scores["sharpe_vs_held"].fillna(0), len(self.runs)
        name, held = legible(leader := leads.idxmax()), LABELS[self.runs[leader].held].lower()
        evidence = (
            f"The largest lead in Sharpe ratio is {number(leads[leader], '+.2f')}. White's reality check "
            f"over {tries} runs gives {p_value(self.p_value)}. It knows nothing of runs that were left out."
        )
        if self.p_value < LEVEL:
            return Finding(
                "good",
                f"For the risk taken, {name} beat {held} by more than the luckiest of {tries} tries would.",
                evidence,
            )
        if leads[leader] > 1e-9:
            return Finding(
                "neutral",
                f"For the risk taken, {name} led {held}, but the luckiest of {tries} tries could too.",
                evidence,
            )
        return Finding("neutral", f"For the risk taken, no run beat {held}.", evidence)

    def _cautions(self) -> Iterator[Finding]:
        def spread(names: Sequence[str]) -> float:
            return 100 * float(np.ptp(self.scores.loc[names, "cagr" if yearly else "total_return"]))

        yearly, alike = len(self.returns) >= self.periods, dict[str, list[str]]()
        for name, run in self.runs.items():
            others = [run.settings.get(key) or None for key in self.differing if key != "seed"]
            alike.setdefault(repr(others), []).append(name)
        reseeded = [
            names for names in alike.values() if len({self.runs[n].settings.get("seed") for n in names}) > 1
        ]
        evidence = (
            "The seed only picks the random numbers of training, so any change that it makes is chance."
        )
        if reseeded:
            answer = (
                f"A change of seed alone moved the return by up to {max(map(spread, reseeded)):.1f} "
                f"percentage points{' a year' * yearly}. The best and the worst run are "
                f"{spread(list(self.runs)):.1f} apart."
            )
            yield Finding("warning", answer, evidence)
        else:
            answer = "To see how much is chance, add a run that differs only in --seed."
            yield Finding("neutral", answer, evidence)
        if unequal := [key for key in self.differing if key in {"prices", "fill", *COST_SETTINGS}]:
            answer = "The runs did not trade the same tickers at the same costs, so it is not a fair race."
            evidence = (
                f"They differ in {', '.join(unequal)}. The Sharpe lead sets each against its own benchmark."
            )
            yield Finding("warning", answer, evidence)


def _on_common_dates(runs: dict[str, SavedRun]) -> pd.DataFrame:
    """Returns from each date that every run has to the next. Bars that others lack are compounded."""
    common = functools.reduce(pd.Index.intersection, (run.returns.index.unique() for run in runs.values()))
    if len(common) < 3:
        dates = {legible(name): run.returns.index for name, run in runs.items() if len(run.returns)}
        spans = "; ".join(f"{name} has {span(one)}" for name, one in dates.items())
        raise InputError(
            f"The runs have {counted(len(common), 'bar')} in common, and need 3 or more: {spans}."
        )
    within = {name: run.returns.loc[common[0] : common[-1]] for name, run in runs.items()}
    growth = {
        name: (1 + some).groupby(common.searchsorted(some.index)).prod() for name, some in within.items()
    }
    returns = pd.concat(growth, axis=1).set_axis(common) - 1
    same_bars = len({run.settings.get("interval") for run in runs.values()}) == 1
    return returns if same_bars else returns.iloc[1:]  # a first week's return is not that of a first day
