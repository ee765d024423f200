"""Proposing settings to try, with Optuna, and a journal of the trials that lets a search be resumed."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ..errors import InputError
from ..forecasting.schedule import FEWEST_WINDOWS
from ..settings import Settings
from ..storage import write_atomically

JOURNAL = "trials.journal"
BATCH = 8
"""Trials are proposed this many at a time, from earlier batches alone, whatever the number of workers."""


def search_space(settings: Settings, portfolio: bool) -> dict[str, BaseDistribution]:
    """The range of each setting that is searched. One that the user has changed stays as it is."""
    longest = (settings.warm_up or 0) - settings.horizon - FEWEST_WINDOWS
    space = {
        "layers": CategoricalDistribution([f"lstm:{units}" for units in (4, 8, 16, 32)]),
        "window": IntDistribution(2, max(settings.window, min(32, longest)), log=True),
        "steps": IntDistribution(1, 12, log=True),
        "learning_rate": FloatDistribution(0.001, 0.03, log=True),
        "weight_decay": FloatDistribution(0.1, 10, log=True),
        "holding_bars": FloatDistribution(5, 250, log=True),
        "portfolio_band" if portfolio else "rebalance_band": FloatDistribution(0.05, 0.5),
    }
    fixed = {name for name in space if getattr(settings, name) != Settings.model_fields[name].default}
    return {
        name: one
        for name, one in space.items()
        if name not in fixed and not (name == "steps" and settings.epochs)
    }


class Search:
    """Numbered trials, of which the first is the settings as given. `key` names all that they depend on."""

    def __init__(
        self, folder: Path, key: str, space: dict[str, BaseDistribution], settings: Settings
    ) -> None:
        self._space, self._seed, path = space, settings.seed, str(folder / JOURNAL)
        self._given = {name: getattr(settings, name) for name in space}
        if "layers" in space:
            self._given["layers"] = settings.layers[0]
        try:
            _drop_torn_lines(folder / JOURNAL)
            storage = JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
            others = set(optuna.get_all_study_names(storage)) - {key}
        except (ValueError, KeyError, TypeError, AssertionError):
            raise InputError(
                f"{path} is not a journal of trials. Move it, or choose another --out."
            ) from None
        if others:
            raise InputError(f"{folder} holds a search of other bars or settings. Choose another --out.")
        with _quiet():
            self._study = optuna.create_study(
                storage=storage, study_name=key, direction="maximize", load_if_exists=True
            )

    def trials(self) -> dict[int, FrozenTrial]:
        return dict(sorted((trial.user_attrs["number"], trial) for trial in self._unique()))

    def batches(self, count: int) -> Iterator[dict[int, dict[str, Any]]]:
        """The values of each trial still to run, by number. Record a batch before taking the next."""
        for first in range(0, count, BATCH):
            done = self.trials()
            if wanted := [number for number in range(first, min(first + BATCH, count)) if number not in done]:
                proposals = self._propose([done[number] for number in range(first)])
                yield {number: proposals[number - first] for number in wanted}

    def record(self, number: int, values: Mapping[str, Any], sharpe: float) -> None:
        """A trial with no Sharpe ratio has failed, and still counts as tried."""
        failed = math.isnan(sharpe)
        trial = optuna.trial.create_trial(
            state=TrialState.FAIL if failed else TrialState.COMPLETE,
            value=None if failed else sharpe,
            params=dict(values),
            distributions=self._space,
            user_attrs={"number": number},
        )
        self._study.add_trial(trial)

    def look(self, winner: int) -> int:
        """Note that this trial is scored on the later bars. Returns how many different ones have been."""
        winners = sorted({*self._study.user_attrs.get("winners", []), winner})
        self._study.set_user_attr("winners", winners)
        return len(winners)

    def _unique(self) -> list[FrozenTrial]:
        """Two searches at once record the same trials twice."""
        return list({trial.user_attrs["number"]: trial for trial in self._study.trials}.values())

    def _propose(self, earlier: list[FrozenTrial]) -> list[dict[str, Any]]:
        seed = int(np.random.default_rng([self._seed, len(earlier)]).integers(2**32))
        with _quiet():
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=BATCH)
            study = optuna.create_study(direction="maximize", sampler=sampler)
            study.add_trials(earlier)
            proposals = [study.ask(self._space).params for _ in range(BATCH)]
        # Three digits are plenty, and read better in settings.toml.
        rounded = [
            {n: float(f"{v:.3g}") if isinstance(v, float) else v for n, v in one.items()} for one in proposals
        ]
        return rounded if earlier else [self._given, *rounded[1:]]


def _drop_torn_lines(journal: Path) -> None:
    """A full disk leaves part of a line, which would spoil the next. The trial that it held is run again."""
    if not journal.is_file():
        return
    lock = JournalFileOpenLock(str(journal))
    lock.acquire()
    try:
        lines = journal.read_bytes().splitlines(keepends=True)
        whole = list(filter(_is_whole, lines))
        if whole != lines and b'{"op_code"'.startswith(lines[0][:10]):  # any other file is left alone
            write_atomically(journal, b"".join(whole))
    finally:
        lock.release()


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return line.endswith(b"\n")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
