"""Proposing settings to try, with Optuna, and a journal of the trials that lets a search be resumed."""

import contextlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ..errors import InputError
from ..forecasting.models.lstm.model import ENGINE_VERSION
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
        **({} if portfolio else {"holding_bars": FloatDistribution(5, 250, log=True)}),
        "portfolio_band" if portfolio else "rebalance_band": FloatDistribution(0.05, 0.5),
    }
    fixed = {name for name in space if getattr(settings, name) != Settings.model_fields[name].default}
    return {
        name: one
        for name, one in space.items()
        if name not in fixed and not (name == "steps" and settings.epochs)
    }


class Search:
    """Numbered trials, of which the first is the settings as given.

    A trial that another release scored still counts as tried, and is run again before it can win.
    """

    def __init__(self, folder: Path, space: dict[str, BaseDistribution], settings: Settings) -> None:
        self._space, self._seed, path = space, settings.seed, str(folder / JOURNAL)
        self._release = f"{metadata.version('lstm-signals')}, engine {ENGINE_VERSION}"
        self._given = {name: getattr(settings, name) for name in space}
        if "layers" in space:
            self._given["layers"] = settings.layers[0]
        try:
            _drop_torn_lines(folder / JOURNAL)
            storage = JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
            name = next(iter(optuna.get_all_study_names(storage)), "search")
        except (ValueError, KeyError, TypeError, AssertionError):
            raise InputError(
                f"{path} is not a journal of trials. Move it, or choose another --out."
            ) from None
        with _quiet():
            self._study = optuna.create_study(
                storage=storage, study_name=name, direction="maximize", load_if_exists=True
            )

    def claim(self, key: str, resembles: Callable[[], bool]) -> bool:
        """Whether the journal is of this search. `key` names all that its trials depend on.

        One from release 0.1.0 has no such key, and `resembles` decides.
        """
        if "key" not in self._study.user_attrs and (not self.tried or resembles()):
            self._study.set_user_attr("key", key)
        return self._study.user_attrs.get("key") == key

    @property
    def tried(self) -> int:
        return max(self._latest(), default=-1) + 1

    def trials(self) -> dict[int, FrozenTrial]:
        """Those that this release has scored."""
        return {n: one for n, one in self._latest().items() if one.user_attrs.get("release") == self._release}

    def batches(self, count: int) -> Iterator[dict[int, dict[str, Any]]]:
        """The values of each trial still to run, by number. Record a batch before taking the next."""
        for first in range(0, count, BATCH):
            done, tried = self.trials(), self._latest()
            if wanted := [number for number in range(first, min(first + BATCH, count)) if number not in done]:
                values = dict(enumerate(self._propose([done[number] for number in range(first)]), first))
                for number in (number for number in wanted if number and number in tried):
                    values[number] = {n: tried[number].params.get(n, v) for n, v in self._given.items()}
                yield {number: values[number] for number in wanted}

    def record(self, number: int, values: Mapping[str, Any], sharpe: float) -> None:
        """A trial with no Sharpe ratio has failed, and still counts as tried."""
        failed = math.isnan(sharpe)
        trial = optuna.trial.create_trial(
            state=TrialState.FAIL if failed else TrialState.COMPLETE,
            value=None if failed else sharpe,
            params=dict(values),
            distributions=self._space,
            user_attrs={"number": number, "release": self._release},
        )
        self._study.add_trial(trial)

    def look(self, winner: int) -> int:
        """Note that this trial is scored on the later bars. Returns how many different ones have been."""
        winners = sorted({*self._study.user_attrs.get("winners", []), winner})
        self._study.set_user_attr("winners", winners)
        return len(winners)

    def _latest(self) -> dict[int, FrozenTrial]:
        """A trial is recorded twice if it is scored again, or by two searches at once."""
        return dict(sorted({trial.user_attrs["number"]: trial for trial in self._study.trials}.items()))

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
