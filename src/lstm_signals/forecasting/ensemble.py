"""The chain of refits. Each is named by a hash of all it depends on, and is trained only if needed."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..child import Arrays
from ..settings import NetworkSettings, Settings
from ..settings.saved import SavedModel
from . import saving, training
from .cache import Cache, NoCache, digest
from .history import History
from .layers import Architecture
from .models.lstm import process as networks
from .streams import Tape
from .training import OnEpoch

ENGINE_VERSION = 1
"""Raise this with any change to training or to the network, or old caches would answer for the new code."""
BLOCK = 256
"""Forecasts are cached this many to a file."""
_NOTES = ("losses", "scaling", "held")


class Refit(NamedTuple):
    key: str
    time: int  # of the first bar that it serves
    counts: tuple[int, ...]  # of the bars, in each series, that it may learn from
    notes: Arrays  # once it has served: the entries of its state that reports need


def first_key(settings: Settings) -> str:
    """A hash of all that the networks depend on, apart from the bars."""
    names = {*NetworkSettings.model_fields, "seed", "horizon", "train_window"} - {"preset"}
    saved = [SavedModel.read(settings.model).model_dump_json()] if settings.model else []
    return digest(ENGINE_VERSION, settings.model_dump_json(include=names), *saved)


class Ensemble:
    """The networks of one walk-forward run, and their outputs."""

    def __init__(self, settings: Settings, histories: Sequence[History]) -> None:
        encoder = histories[0].encoder
        self.shape = Architecture(settings.layers, settings.window, encoder.width, encoder.outputs)
        self.refits = Tape(dtype=object)
        self._settings, self._histories = settings, histories
        self._cache = Cache() if settings.cache else NoCache()
        self._served, self._block = 0, ""
        self._memory = _Recent()
        self._locks: contextlib.ExitStack | None = None
        self._locked = False

    def begin(self, time: int, cutoff: int) -> None:
        """From `time` on, serve from networks that have learnt the labels dated before `cutoff`."""
        if len(self.refits):
            key, before = self.latest.key, self.latest.counts
        else:
            key, before = first_key(self._settings), (0,) * len(self._histories)
        counts = tuple(history.count_before(cutoff) for history in self._histories)
        for history, first, last in zip(self._histories, before, counts, strict=True):
            if last:
                key = digest(key, history.inputs[first:last], history.settled[first:last])
        entry = np.empty(1, object)
        entry[0] = Refit(key, time, counts, {})
        self.refits.append(entry)
        self._served = 0

    @property
    def latest(self) -> Refit:
        return self.refits[:][-1]

    @contextlib.contextmanager
    def session(self) -> Iterator[None]:
        """Within this, a cache miss takes the chain's lock and keeps it, so one process does all the work."""
        try:
            with contextlib.ExitStack() as self._locks:
                yield
        finally:
            self._locks, self._locked = None, False

    def outputs(self, windows: np.ndarray, on_epoch: OnEpoch = None) -> np.ndarray:
        """The latest networks' outputs [window, network, output] for the next windows.

        They are the label's mean and log variance or, for plain inputs, the series' path over the horizon.
        """
        parts = []
        while len(windows):
            block, used = divmod(self._served, BLOCK)
            some, windows = windows[: BLOCK - used], windows[BLOCK - used :]
            parts.append(self._memoised(block, some, on_epoch))
            self._served += len(some)
        return np.concatenate(parts)

    def _memoised(self, block: int, windows: np.ndarray, on_epoch: OnEpoch) -> np.ndarray:
        """Outputs are remembered by their window's hash, so a changed bar can never meet an old answer."""
        refit = self.latest
        key = f"{refit.key}-{block}"
        hashes = np.frombuffer(b"".join(hashlib.sha256(window).digest()[:8] for window in windows), np.int64)

        def lacks(memo: Arrays | None) -> np.ndarray:
            return (hashes[:, None] != (memo["hashes"] if memo else hashes[:0])).all(axis=1)

        if key != self._block:
            self._cache.flush(self._block)
        self._block, memo = key, self._memory.get(key)
        live = bool(memo and self._memory.get(refit.key))  # then the disk costs more than it saves
        if not live and lacks(memo).any():
            memo = self._cache.get(key) or memo
            if lacks(memo).any() and self._take_lock():
                memo = self._cache.get(key) or memo
        if (missing := lacks(memo)).any():
            state = self.state(on_epoch)
            found = {"hashes": hashes[missing], "outputs": self._predict(state, windows[missing])}
            if memo:
                found = {name: np.concatenate([memo[name][-4 * BLOCK :], new]) for name, new in found.items()}
            memo = found | {name: state[name] for name in _NOTES}
            (self._cache.put_later if live else self._cache.put)(key, memo)
        assert memo
        self._memory.put(key, memo)
        refit.notes.update({name: memo[name] for name in _NOTES})
        return memo["outputs"][(hashes[:, None] == memo["hashes"]).argmax(axis=1)]

    def state(self, on_epoch: OnEpoch = None) -> Arrays:
        """The latest refit's state, trained onward from the last one that is still at hand."""
        refits, state = self.refits[:], None
        done = len(refits)
        while done and not (
            state := self._memory.get(refits[done - 1].key) or self._cache.get(refits[done - 1].key)
        ):
            done -= 1
        for number in range(done, len(refits)):
            key, counts = refits[number].key, refits[number].counts
            limit = self._settings.train_window
            pasts = [
                history.past(count, limit) for history, count in zip(self._histories, counts, strict=True)
            ]
            new_bars = sum(counts) - (sum(refits[number - 1].counts) if number else 0)
            rng = np.random.default_rng([self._settings.seed, number, 1])
            if self._settings.model:
                state = saving.load_state(self._settings, self.shape)
            else:
                state = training.refit(self._settings, self.shape, state, pasts, new_bars, rng, on_epoch)
            self._cache.put(key, state)
        assert state
        self._memory.put(refits[-1].key, state)
        return state

    def _predict(self, state: Arrays, windows: np.ndarray) -> np.ndarray:
        if self.shape.outputs == 2:
            return networks.predict(self.shape, state, windows)
        offset, unit = state["scaling"]
        paths, ahead = np.stack([(windows - offset) / unit] * len(state["states"])), []
        for _ in range(self._settings.horizon):
            ahead.append(networks.predict(self.shape, state, paths)[:, :, 0])
            paths = np.concatenate([paths[:, :, 1:], paths[:, :, -1:]], axis=2)
            paths[:, :, -1, 0] = ahead[-1].T
        return np.stack(ahead, axis=2) * unit[0] + offset[0]

    def _take_lock(self) -> bool:
        if self._locks is None or self._locked:
            return False
        self._locks.enter_context(self._cache.lock(self.refits[:][0].key))
        self._locked = True
        return True


class _Recent:
    """The last few entries used. A copy of the ensemble shares them, which is safe since keys are hashes."""

    def __init__(self) -> None:
        self._entries: dict[str, Arrays] = {}

    def __deepcopy__(self, memo: object) -> _Recent:
        return self

    def get(self, key: str) -> Arrays | None:
        return self._entries.get(key)

    def put(self, key: str, arrays: Arrays) -> None:
        self._entries.pop(key, None)
        self._entries[key] = arrays
        if len(self._entries) > 6:
            del self._entries[next(iter(self._entries))]
