"""Loading a strategy from the user's own file."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import backtrader as bt

from ..errors import InputError, LSTMSignalsError
from ..settings import Settings
from .strategy import WeightStrategy

Choice = type[bt.Strategy] | str | Path | None


class UserStrategy(NamedTuple):
    kind: type[bt.Strategy]
    parameters: dict[str, Any]


def user_strategy(choice: Choice, settings: Settings, given: Collection[str] = ()) -> UserStrategy | None:
    """The class given, or the one that `FILE.py[:Class]` names, with the parameters of `settings.param`.

    `given` are the settings that were named one by one, and so must not go unused.
    """
    choice = choice or settings.strategy
    if choice is None:
        if "param" in given:
            raise InputError("--param sets parameters of --strategy, and there is none. Leave it out.")
        return None
    kind = _load(str(choice)) if isinstance(choice, str | Path) else choice
    if not (isinstance(kind, type) and issubclass(kind, bt.Strategy)):
        raise InputError(f"The strategy is {kind!r}; it must be a subclass of bt.Strategy.")
    defaults = dict(kind.params._getitems())
    accepted = {*defaults, *(Settings.model_fields if issubclass(kind, WeightStrategy) else ())}
    if unknown := [name for name in settings.param if name not in accepted]:
        known = ", ".join(defaults) or "none"
        raise InputError(f"{kind.__name__} has no parameter {unknown[0]!r}. Its parameters are: {known}.")
    return UserStrategy(kind, _typed(settings.param, defaults))


@contextlib.contextmanager
def blamed(file: str | None) -> Iterator[None]:
    """Turn an exception in the code of `FILE.py[:Class]` into a short error that names its line."""
    try:
        yield
    except LSTMSignalsError:
        raise
    except Exception as error:
        if file is None:
            raise
        path = split_choice(file)[0]
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path.resolve())
        ]
        place = f", line {lines[-1]}" if lines else ""
        raise InputError(f"{path}{place}: {type(error).__name__}: {error}") from error


def split_choice(text: str) -> tuple[Path, str | None]:
    """The file and the class name in `FILE.py[:Class]`."""
    match = re.fullmatch(r"(.+):(\w+)", text)
    return (Path(match[1]), match[2]) if match else (Path(text), None)


def _load(text: str) -> type[bt.Strategy]:
    path, name = split_choice(text)
    spec = importlib.util.spec_from_file_location(f"lstm_signals_user_{path.stem}", path.resolve())
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"--strategy is {text}, but there is no such Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(
        spec
    )  # Backtrader looks classes up there
    sys.path.append(folder := str(path.resolve().parent))  # for the modules beside it
    try:
        with blamed(text):
            spec.loader.exec_module(module)
    finally:
        sys.path.remove(folder)
    found = {n: v for n, v in vars(module).items() if isinstance(v, type) and issubclass(v, bt.Strategy)}
    own = [n for n, kind in found.items() if kind.__module__ == spec.name]
    if name in found or (name is None and len(own) == 1):
        return found[name or own[0]]
    if not own:
        raise InputError(f"{path} defines no subclass of bt.Strategy.")
    raise InputError(f"{path} defines {', '.join(own)}. Choose one, as in --strategy {path}:{own[0]}.")


def _typed(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A flag's text is read as a Python literal, unless the parameter's default is text."""
    values = dict(given)
    for name, text in given.items():
        default = defaults.get(name)
        if isinstance(text, str) and not isinstance(default, str):
            try:
                values[name] = ast.literal_eval(text.title() if text in ("true", "false") else text)
            except (ValueError, SyntaxError):
                if default is not None:
                    raise InputError(
                        f"--param {name} is {text!r}; it should be a value like {default!r}."
                    ) from None
    return values
