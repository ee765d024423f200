"""Loading a strategy from the user's own file."""

import ast
import contextlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import backtrader as bt

from ..errors import InputError
from ..settings import Settings
from ..user_code import UserCode
from .weight_strategy import WeightStrategy

type StrategyChoice = type[bt.Strategy] | str | Path | UserCode | None


class UserStrategy(NamedTuple):
    kind: type[bt.Strategy]
    parameters: dict[str, Any]
    errors: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext


def user_strategy(
    choice: StrategyChoice, settings: Settings, given: Collection[str] = ()
) -> UserStrategy | None:
    """The class given, or the one that `FILE.py[:Class]` names, with the parameters of `settings.param`.

    `given` are the settings that were named one by one, and so must not go unused.
    """
    choice = choice or settings.strategy
    if choice is None:
        if "param" in given:
            raise InputError("--param sets parameters of --strategy, and there is none. Leave it out.")
        return None
    code = UserCode.read(choice, "--strategy") if isinstance(choice, str | Path) else choice
    kind, errors = (
        (_load(code), code.errors) if isinstance(code, UserCode) else (code, contextlib.nullcontext)
    )
    if not (isinstance(kind, type) and issubclass(kind, bt.Strategy)):
        raise InputError(f"The strategy is {kind!r}; it must be a subclass of bt.Strategy.")
    defaults = dict(kind.params._getitems())
    accepted = {*defaults, *(Settings.model_fields if issubclass(kind, WeightStrategy) else ())}
    if unknown := [name for name in settings.param if name not in accepted]:
        known = ", ".join(defaults) or "none"
        raise InputError(f"{kind.__name__} has no parameter {unknown[0]!r}. Its parameters are: {known}.")
    return UserStrategy(kind, _typed(settings.param, defaults), errors)


def _load(code: UserCode) -> type[bt.Strategy]:
    module, path, name = code.run(), code.path.name, code.name
    found = {n: v for n, v in vars(module).items() if isinstance(v, type) and issubclass(v, bt.Strategy)}
    own = [n for n, kind in found.items() if kind.__module__ == module.__name__]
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
