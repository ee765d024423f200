"""The chain of refits. Each is named by a hash of all that it depends on, and is trained only if need be."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .cache import Cache, NoCache, digest
from .history import History
from .models.base import Model, Past
from .online import Buffer


class Refit(NamedTuple):
    key: str
    time: int  # of the first bar that it serves
    counts: tuple[int, ...]  # of the bars, in each series, that it may learn from
    losses: np.ndarray  # with `unit`, as in Model.losses
    unit: float


class _Latest(dict[str, Any]):
    """The newest state by its key. A copy of the chain shares it, so a preview's refit is not made twice."""

    def __deepcopy__(self, memo: object) -> _Latest:
        return self


class Refits:
    """Only states are cached. Forecasts are always computed from one, so none can be stale."""

    def __init__(self, model: Model, histories: Sequence[History]) -> None:
        self._model, self._histories = model, histories
        self._cache = Cache() if model.settings.cache and model.key else NoCache()
        self._chain, self._latest = Buffer(dtype=object), _Latest()
        self._lock: contextlib.ExitStack | None = None

    def __len__(self) -> int:
        return len(self._chain)

    def __getitem__(self, number: int) -> Refit:
        refit: Any = self._chain[number]
        return refit

    def __iter__(self) -> Iterator[Refit]:
        return iter(self._chain[:])

    @property
    def state(self) -> Any:
        return self._latest[self[-1].key]

    @contextlib.contextmanager
    def session(self) -> Iterator[None]:
        """Within this, a cache miss takes the chain's lock and keeps it, so one process does all the work."""
        try:
            with contextlib.ExitStack() as self._lock:
                yield
        finally:
            self._lock = None

    def add(self, time: int, cutoff: int, on_epoch: Callable[[int], None] | None = None) -> None:
        """From `time` on, serve from a state that has learnt the labels dated before `cutoff`."""
        model = self._model
        counts = tuple(history.count_before(cutoff) for history in self._histories)
        key, before = (self[-1].key, self[-1].counts) if self else (str(model.key), (0,) * len(counts))
        for history, first, last in zip(self._histories, before, counts, strict=True):
            if last and model.learns:
                key = digest(key, history.inputs[first:last], history.realised[first:last])

        state = self._latest[key] if key in self._latest else self._cached(key)
        if state is None and key not in self._latest:
            past = Past(
                series=[history.training_rows(n) for history, n in zip(self._histories, counts, strict=True)],
                features=model.features,
                window=model.window,
                new_bars=sum(counts) - sum(before),
                rng=np.random.default_rng([model.settings.seed, len(self), 1]),
                on_epoch=on_epoch,
            )
            state = model.fit(self.state if self else None, past)
            self._cache.put(key, state)
        self._latest[key] = state
        if len(self._latest) > 2:
            del self._latest[next(iter(self._latest))]
        entry = np.empty(1, object)
        entry[0] = Refit(key, time, counts, *model.losses(state))
        self._chain.append(entry)

    def _cached(self, key: str) -> Any:
        state = self._cache.get(key)
        if state is None and self._lock:
            self._lock.enter_context(self._cache.lock(self[0].key if self else key))
            self._lock = None
            return self._cache.get(key)
        return state
