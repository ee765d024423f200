"""Flags. Most are derived from the settings; the rest say where a command's output goes."""

import argparse
import typing
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from ..errors import InputError
from ..settings import GROUPS, Settings, as_settings
from ..settings.base import flag
from ..settings.scopes import ENGINE, EVERYTHING, PRETRAINING, PRICES, REPORT, refuse_unused


class Command(NamedTuple):
    summary: str
    settings: frozenset[str]  # those that it applies
    flags: dict[str, dict[str, Any]]


def _switch(meaning: str) -> dict[str, Any]:
    return {"action": "store_true", "help": meaning}


_OUT = {"type": Path, "metavar": "DIR", "help": "Folder to write. Default: one under reports/."}
_FILE = {"type": Path, "metavar": "FILE"}
_BASELINES = {"sma_cross", "ema_cross", "benchmark"}
COMMANDS = {
    "backtest": Command(
        "Forecast walk-forward, trade the forecasts, and write a report.", EVERYTHING, {"--out": _OUT}
    ),
    "forecast": Command(
        "Print the latest forecast and target weight of each ticker, and the orders for an account.",
        EVERYTHING - REPORT - _BASELINES,
        {
            "--json": _switch("Print a JSON list, with an object per ticker."),
            "--allow-stale": _switch("Accept prices that are out of date, and give orders from them."),
            "--holdings": _FILE | {"help": "The account's ticker and shares. With --cash, gives orders."},
            "--log": _FILE | {"help": "Append the forecasts to this file, for the score command."},
        },
    ),
    "score": Command(
        "Score a log of forecasts against what followed, and against the backtest.",
        PRICES | ENGINE | {"pooled", "workers", "scheduler"},
        {
            "log": _FILE | {"help": "A file that forecast --log wrote."},
            "--json": _switch("Print the scores as JSON."),
        },
    ),
    "compare": Command(
        "Set run folders side by side, on their common dates.",
        frozenset(),
        {"folders": {"type": Path, "nargs": "+", "metavar": "FOLDER"}, "--out": _OUT},
    ),
    "prices": Command("Print the clean bars as CSV, and the repairs on standard error.", PRICES, {}),
    "audit": Command(
        "Check that no forecast or order depends on later bars. Exit 1 if one does.",
        EVERYTHING - REPORT - _BASELINES - {"save_model", "workers", "scheduler", "test_start"},
        {"--cuts": {"type": int, "default": 4, "metavar": "N", "help": "Dates to cut at. Default: 4."}},
    ),
    "tune": Command(
        "Search for better settings on the bars before a cut-off, and test the winner on the rest.",
        EVERYTHING - REPORT - _BASELINES - {"strategy", "param", "model", "save_model", "forecaster"},
        {
            "--cutoff": {
                "required": True,
                "metavar": "DATE",
                "help": "First day that the search cannot see.",
            },
            "--trials": {"type": int, "default": 32, "metavar": "N", "help": "Trials in all. Default: 32."},
            "--out": _OUT | {"help": "Folder to write, and to resume from. Default: one under reports/."},
        },
    ),
    "pretrain": Command(
        "Train LSTMs across many series, with a vintage for each year, for use as --pretrained.",
        PRETRAINING,
        {
            "--out": _OUT
            | {"required": True, "help": "Folder to write, to resume from, or to add years to."},
            "--leave-out": {
                "type": float,
                "default": 0,
                "metavar": "X",
                "help": "Share of series never trained on.",
            },
            "--credit": {"default": "", "metavar": "TEXT", "help": "Where the prices came from."},
        },
    ),
    "cache": Command(
        "Show the cache of refits, or clear it. Price snapshots are never touched.",
        frozenset(),
        {"action": {"nargs": "?", "choices": ["show", "clear"], "default": "show"}},
    ),
}
_SOURCES = ("ticker", "csv", "demo")
_METAVARS = {date: "DATE", Path: "FILE", dict: "NAME=VALUE", int: "N", float: "X"}
_TEXTS = {
    **dict.fromkeys(("model", "save_model", "pretrained"), "DIR"),
    **{"ticker": "T", "interval": "INTERVAL", "stock_splits": "DATE=RATIO", "layers": "LAYER"},
    **{
        "strategy": "FILE.py[:Class]",
        "forecasts": "FILE",
        "forecaster": "FILE.py:NAME",
        "scheduler": "ADDRESS",
        "benchmark": "TICKER|FILE",
    },
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> typing.NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str]) -> tuple[Settings, argparse.Namespace]:
    """The settings from `--config` with the flags on top, and the command's other options."""
    parser = _Parser(prog="lstm-signals", description="Walk-forward LSTM forecasts for Backtrader.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        text = command.summary
        usage = (
            f"lstm-signals {name} (--ticker T... | --csv FILE... | --demo) [flags]"
            if "demo" in command.settings and name != "score"
            else None
        )
        own = commands.add_parser(name, help=text, description=text, usage=usage, allow_abbrev=False)
        if name in arguments[:1]:
            _add_flags(own, command)
            own.set_defaults(command=name)
            options = own.parse_args(arguments[1:])
            refuse_unused(vars(options), command.settings, name)
            return _settings(options), options
    parser.parse_args(arguments)  # prints the help, or says what is wrong
    raise InputError("The command comes first. See lstm-signals --help.")


def _settings(options: argparse.Namespace) -> Settings:
    given = {name: value for name, value in vars(options).items() if name in Settings.model_fields}
    if getattr(options, "holdings", None):  # then it is the account's cash tonight, and not the backtest's
        given.pop("cash", None)
    settings = as_settings(getattr(options, "config", None))
    if given.keys() & _SOURCES and any(getattr(settings, name) for name in _SOURCES):
        # Other prices: what the file says about its own, such as "no splits", must not be believed of them.
        given = {"ticker": (), "csv": (), "demo": False, "stock_splits": ()} | given
    return as_settings(settings, **given)


def _add_flags(parser: argparse.ArgumentParser, command: Command) -> None:
    for name, how in command.flags.items():
        parser.add_argument(name, **how)
    parser.add_argument("--debug", **_switch("Show the whole traceback of an error, from any process."))
    if command.settings:
        parser.add_argument("--config", metavar="FILE", help="TOML file of settings. Flags override it.")
    for group in GROUPS:
        section = parser.add_argument_group(group.__doc__)
        for name, field in group.model_fields.items():
            meaning = describe(field).replace("%", "%%") if name in command.settings else argparse.SUPPRESS
            section.add_argument(flag(name), default=argparse.SUPPRESS, help=meaning, **_form(name, field))


def describe(field: FieldInfo) -> str:
    """A setting's help text, with its default."""
    text = " ".join(str(field.description).split())
    default = field.get_default(call_default_factory=True)
    if default is True:
        return f"{text} On by default."
    if default is None or default is False or default in ((), {}):
        return text
    return f"{text} Default: {' '.join(map(str, default)) if isinstance(default, tuple) else default}."


def _form(name: str, field: FieldInfo) -> dict[str, Any]:
    """How many values a flag takes. They stay text, for the settings to check."""
    kind, origin = field.annotation, typing.get_origin(field.annotation)
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    form = {"metavar": "|".join(dict.fromkeys(_shapes(kind))) or _TEXTS.get(name, "NAME")}
    if origin is tuple and ... not in typing.get_args(kind):
        return form | {"nargs": len(typing.get_args(kind))}
    return form | {"nargs": "+", "action": "extend"} if origin in (tuple, dict) else form


def _shapes(kind: Any) -> list[str]:
    """What to show for each type that a setting accepts."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return list(inner)
    if shown := _METAVARS.get(origin or kind):
        return [shown]
    return [shape for part in inner[: 1 if origin is typing.Annotated else None] for shape in _shapes(part)]
