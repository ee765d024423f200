"""How a long job says how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

type Progress = Callable[[int, int], None]
"""Called with the work done and the work in all, first with nothing done."""
type Stages = Callable[[str], AbstractContextManager[Progress | None]]
"""Called with the name of each stage, for a context that yields its `Progress`."""


def unreported(done: int, total: int) -> None:
    pass


def unreported_stage(name: str) -> AbstractContextManager[None]:
    return nullcontext()
