"""Tuning without fooling yourself: search on the bars before a cut-off, then test the winner on the rest."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, LSTMSignalsError
from ..evaluation.findings import Verdict
from ..evaluation.performance import excess_returns, performance, periods_per_year
from ..evaluation.selection import deflated_sharpe
from ..evaluation.tuning_verdict import judge_tuning
from ..forecasting.cache import digest
from ..forecasting.table import settings_in_force
from ..prices import digest as bars_digest
from ..progress import Progress, unreported
from ..reporting import folder, records
from ..settings import OutputSettings, Settings, SettingsLike, as_settings
from ..settings.base import flag
from ..settings.scopes import ENGINE, EVERYTHING, PRICES, REPORT, refuse_unused
from ..settings.universe import PORTFOLIO_ONLY, TIMING_ONLY
from ..trading.accounts import account_keys
from ..trading.market import Pool
from ..trading.simulation import run_account
from ..workers import Workers, open_workers, portable, succeeded
from .pool import Prices, forecast_tickers, load_pool, refuse_if_none, refuse_sources
from .search import BATCH, Search, search_space

FILES = ("settings.toml", "trials.csv", "summary.json")
_NOT_SEARCHED_ON = {*OutputSettings.model_fields, *REPORT, "ticker_reports", "benchmark"}


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """A finished search.

    Attributes
    ----------
    settings, winner
        The winner's settings, with `test_start` at the cut-off, and the values among them that were searched.
    trials
        A row per trial: its Sharpe ratio before the cut-off, and its values. Trial 0 is the defaults.
    deflated
        The winner's `sharpe` before the cut-off, what the best trial gains `by_luck`, the `deflated_sharpe`
        that leaves, all annualised, and the `probability` that the true ratio is above zero.
    later
        From the cut-off on: a row each for `tuned`, `defaults` and the benchmark.
    failures
        Why each ticker that was left out was.
    """

    settings: Settings = field(repr=False)
    winner: dict[str, Any]
    trials: pd.DataFrame = field(repr=False)
    deflated: dict[str, float]
    later: pd.DataFrame = field(repr=False)
    verdict: Verdict
    failures: dict[str, str]


def tune(
    prices: Prices = None,
    settings: SettingsLike = None,
    *,
    cutoff: date | str,
    out: folder.Place,
    trials: int = 32,
    progress: Progress | None = None,
    **changes: Any,
) -> Tuning:
    """Search for the settings with the best Sharpe ratio after costs, on the bars before `cutoff` alone.

    Parameters
    ----------
    prices
        One series, whose LSTM strategy is tuned, or several as for `run_universe`, whose portfolio is.
    settings
        A `Settings` or the path of a TOML file. Further keyword arguments change single settings. A setting
        that differs from its default is not searched.
    cutoff
        The first day that the search cannot see.
    out
        The folder for the journal of trials and the results. The same call resumes the search in it.
    trials
        Trials in all, counting those already in the journal.
    progress
        Called with the trials done and the trials in all.
    """
    chosen = as_settings(settings, **changes)
    day = _checked(cutoff, trials, chosen)
    refuse_sources(prices, changes, "tune")
    pool, failures = load_pool(prices, chosen)
    refuse_if_none(pool, failures)
    earlier = {name: some for name, bars in pool.items() if len(some := bars[bars.index < day])}
    if not earlier or max(bars.index[-1] for bars in pool.values()) < day:
        raise InputError(
            f"--cutoff is {day.date()}, which leaves no bars {'after' if earlier else 'before'} it."
        )
    try:
        given = portable(settings_in_force(earlier, chosen))
    except InputError as error:
        raise InputError(f"Before the cut-off: {error}") from None
    many = len(pool) > 1
    refuse_untuned(changes, many)
    if not (space := search_space(given, many)):
        raise InputError(
            "Every setting that is searched has been given a value. Leave some at their defaults."
        )

    folder.check(out, FILES)
    Path(out).mkdir(parents=True, exist_ok=True)
    search, report = Search(Path(out), space, given), progress or unreported
    if not search.claim(_key(earlier, given), partial(_resembles_saved, Path(out), chosen, day, space)):
        raise InputError(f"{out} holds a search of other bars or settings. Choose another --out.")
    trials = max(trials, search.tried)
    with open_workers(chosen, BATCH) as workers:
        report(len(search.trials()), trials)
        for batch in search.batches(trials):
            tasks = {
                n: partial(_trade, earlier, given.replace(**values), many) for n, values in batch.items()
            }
            for number, outcome in workers.run(tasks):
                # A fault of the machine, or of the settings as given, is not a trial's result.
                if number == 0 or not isinstance(outcome, InputError):
                    succeeded(outcome)
                search.record(
                    number,
                    batch[number],
                    math.nan if isinstance(outcome, LSTMSignalsError) else outcome.scores["sharpe"],
                )
                report(len(search.trials()), trials)

        done = search.trials()
        table = pd.DataFrame([{"sharpe": t.value, **t.params} for t in done.values()], list(done))
        table = table.astype({"sharpe": float}).rename_axis("trial")[["sharpe", *space]]
        if table["sharpe"].isna().all():
            raise InputError("No trial traded before the cut-off. Use a later --cutoff, or lower costs.")
        best = int(table["sharpe"].idxmax())
        winner, tested = done[best].params, given.replace(test_start=day.date())
        held = account_keys(many)[-1]
        finals = {
            "searched": partial(_trade, earlier, given.replace(**winner), many),
            "tuned": partial(_trade, pool, tested.replace(**winner), many),
            "defaults": partial(_trade, pool, tested, many),
            held: partial(_trade, pool, tested.replace(**winner), many, held),
        }
        outcomes = {name: succeeded(outcome) for name, outcome in workers.run(finals)}

    searched = outcomes.pop("searched")
    periods = searched.periods
    later = np.column_stack([outcomes[n].returns for n in ("tuned", "defaults")])
    spread = table["sharpe"].std() / math.sqrt(periods) if table["sharpe"].count() > 1 else 0
    deflated = deflated_sharpe(searched.returns, len(table), spread)
    ratio, by_luck = (value * math.sqrt(periods) for value in deflated[:2])
    result = Tuning(
        settings=tested.replace(**winner, csv=[path.absolute() for path in given.csv]),
        winner={name: winner[name] for name in space},
        trials=table,
        deflated={
            "sharpe": ratio,
            "by_luck": by_luck,
            "deflated_sharpe": ratio - by_luck,
            "probability": deflated.probability,
        },
        later=pd.DataFrame.from_dict(
            {n: outcomes[n].scores for n in ("tuned", "defaults", held)}, "index"
        ).rename_axis("strategy"),
        verdict=judge_tuning(deflated, periods, table, later, search.look(best)),
        failures={
            name: str(error) for name, error in sorted((failures | outcomes["tuned"].failures).items())
        },
    )
    folder.write(out, _files(result))
    return result


class Outcome(NamedTuple):
    """`returns` are over the risk-free rate, and `failures` are the tickers that were left out."""

    returns: np.ndarray
    periods: int
    scores: dict[str, float]
    failures: dict[str, LSTMSignalsError]


def _trade(pool: Pool, settings: Settings, many: bool, account: str = "lstm") -> Outcome:
    """One account of the backtest that these settings would give."""
    forecasts, failures = forecast_tickers(pool, settings, Workers())
    refuse_if_none(forecasts, failures)
    ledger = run_account({name: pool[name] for name in forecasts}, forecasts, many, key=account)
    if ledger.dates.empty:
        raise InputError(
            "The first forecast leaves no bar to trade. Use a later --cutoff or a lower --warm-up."
        )
    periods = periods_per_year(ledger.dates.insert(0, ledger.market.opens), settings.interval)
    return Outcome(excess_returns(ledger, periods), periods, performance(ledger, periods), failures)


def refuse_untuned(given: Iterable[str], many: bool) -> None:
    """Settings that were named one by one, and that no trial would apply."""
    unused = {*REPORT, "ticker_reports", "benchmark", "sma_cross", "ema_cross", "param"}
    unused |= TIMING_ONLY if many else PORTFOLIO_ONLY
    refuse_unused(given, EVERYTHING - unused, f"Tuning {'a portfolio' if many else 'one ticker'}")


def _checked(cutoff: date | str, trials: int, settings: Settings) -> pd.Timestamp:
    if not (isinstance(trials, int) and 1 <= trials <= 100_000):
        raise InputError(f"--trials is {trials!r}; it must be a whole number from 1 to 100000.")
    if given := [
        name
        for name in ("strategy", "forecasts", "forecaster", "model", "save_model")
        if getattr(settings, name)
    ]:
        raise InputError(f"tune searches the built-in network and rule. Leave out {flag(given[0])}.")
    try:
        day = date.fromisoformat(str(cutoff).removesuffix(" 00:00:00"))
    except ValueError:
        raise InputError(f"--cutoff is {cutoff!r}; it must be a date such as 2020-01-31.") from None
    if settings.test_start and settings.test_start >= day:
        raise InputError(
            f"--test-start is {settings.test_start}, which leaves nothing to score before --cutoff."
        )
    return pd.Timestamp(day)


def _key(earlier: Mapping[str, pd.DataFrame], settings: Settings) -> str:
    """All that a trial depends on. Later bars are no part of it, so a search can resume after more arrive."""
    ignored = {*_NOT_SEARCHED_ON, *PRICES}
    # Without the defaults, so that a setting added by a later release does not make it another search.
    changed = settings.model_dump_json(exclude=ignored, exclude_defaults=True)
    return digest(changed, *map(bars_digest, earlier.values()))


def _resembles_saved(out: Path, chosen: Settings, day: pd.Timestamp, searched: Collection[str]) -> bool:
    """For a journal with no key that can be checked: whether the folder's settings are those of this call.

    The defaults of the forecasts may have changed since, and the prices may now come as a frame.
    """
    if not (out / "settings.toml").is_file():
        return True
    saved = Settings.from_toml(out / "settings.toml")
    asked = chosen.replace(csv=[p.absolute() for p in chosen.csv])
    names = (saved.model_fields_set - ENGINE - PRICES) | chosen.model_fields_set
    names -= {*_NOT_SEARCHED_ON, *searched, "test_start", "workers", "scheduler", "offline"}
    given = (name for name in names if getattr(asked, name) is not None)
    return saved.test_start == day.date() and all(getattr(saved, n) == getattr(asked, n) for n in given)


def _files(result: Tuning) -> dict[str, bytes]:
    summary = {
        "format": records.FORMAT,
        "cutoff": str(result.settings.test_start),
        "trials": len(result.trials),
        "winner": result.winner,
        "deflated": result.deflated,
        "later": result.later.to_dict("index"),
        "verdict": result.verdict.summary,
        "failures": result.failures,
        "versions": records.versions(),
    }
    contents = records.as_toml(result.settings), records.as_csv(result.trials), records.as_json(summary)
    return dict(zip(FILES, contents, strict=True))
