"""Loading a strategy or a model from the user's own Python file."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import InputError, LSTMSignalsError, UserCodeError


class UserCode(NamedTuple):
    """What `FILE.py[:NAME]` names, with the file's text, so that a worker on another machine can run it."""

    path: Path
    name: str | None
    text: bytes

    @classmethod
    def read(cls, choice: str | Path, flag: str) -> UserCode:
        match = re.fullmatch(r"(.+):(\w+)", str(choice))
        path, name = (Path(match[1]), match[2]) if match else (Path(choice), None)
        if not (path.is_file() and path.suffix == ".py"):
            raise InputError(f"{flag} is {choice}, but there is no such Python file.")
        return cls(path.resolve(), name, path.read_bytes())

    def run(self) -> types.ModuleType:
        """The file as a new module, which can import the modules beside it."""
        module = types.ModuleType(f"lstm_signals_user_{self.path.stem}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # Backtrader and dataclasses look classes up there
        sys.path.append(folder := str(self.path.parent))
        try:
            with self.errors():
                exec(compile(self.text, self.path, "exec", dont_inherit=True), vars(module))
        finally:
            sys.path.remove(folder)
        return module

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Turn an exception into a short error that names the file's line."""
        try:
            yield
        except LSTMSignalsError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self.path)]
            place = self.path.name + "".join(lines[-1:])
            raise UserCodeError(f"{place}: {type(error).__name__}: {error}") from error
