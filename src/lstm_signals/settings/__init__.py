"""Every setting, with its default, its check and its help text. Flags and TOML files derive from these."""

from __future__ import annotations

import os
import textwrap
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from ..errors import InputError
from .forecast import SCHEDULES, ForecastSettings
from .network import BUNDLED, NetworkSettings
from .output import OutputSettings
from .presets import PRESETS
from .prices import PriceSettings, input_from
from .saved_model import with_saved_model
from .trading import BaselineSettings, TradingSettings
from .universe import UniverseSettings

GROUPS = (
    PriceSettings,
    ForecastSettings,
    NetworkSettings,
    TradingSettings,
    BaselineSettings,
    UniverseSettings,
    OutputSettings,
)
_PATHS = ("csv", "strategy", "forecasts", "forecaster", "model", "pretrained")


class Settings(
    OutputSettings,
    UniverseSettings,
    BaselineSettings,
    TradingSettings,
    NetworkSettings,
    ForecastSettings,
    PriceSettings,
):
    """All settings, by the names that flags, TOML files and the indicator use. Frozen and keyword-only.

    Examples
    --------
    >>> Settings(commission_bps=2, allow_short=True).replace(seed=1).seed
    1
    """

    def __init__(self, **values: Any) -> None:
        # Flags and TOML have no None, so "none" clears a setting that may be absent.
        optional = {name for name, field in Settings.model_fields.items() if field.default in (None, BUNDLED)}
        values = {
            n: None if n in optional and isinstance(v, str) and v == "none" else v for n, v in values.items()
        }
        super().__init__(**_over(PRESETS.get(str(values.get("preset")), {}), values))
        object.__setattr__(self, "__pydantic_fields_set__", set(values))

    def replace(self, **changes: Any) -> Settings:
        """A checked copy with some values changed."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if (preset := changes.get("preset", self.preset)) != self.preset:  # it is a change to all its values
            stale = {*SCHEDULES, *PRESETS.get(str(preset), ()), *PRESETS.get(str(self.preset), ())}
            given = {name: value for name, value in given.items() if name not in stale}
        return Settings(**_over(given, changes)) if changes else self

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Settings:
        """Read a TOML file. Files that it names are found from its own folder."""
        path = Path(path)
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"Cannot read settings from {path}: {reason}.") from None
        settings = cls(**{name.replace("-", "_"): value for name, value in values.items()})
        inputs = [input_from(path.parent, name) for name in settings.inputs]
        settings = settings.replace(inputs=inputs) if inputs else settings
        if settings.benchmark and (path.parent / settings.benchmark).is_file():  # or it is a ticker
            settings = settings.replace(benchmark=str(path.parent / settings.benchmark))
        return settings._with_paths(lambda file: str(path.parent / file))

    def with_absolute_paths(self) -> Settings:
        """The same settings, for use from any folder. Files of prices stay as they are."""
        # Not Path.resolve, which would follow links and trip on the ":NAME" of a strategy.
        return self._with_paths(os.path.abspath, but=("csv", "forecasts"))

    def _with_paths(self, move: Callable[[str], str], but: tuple[str, ...] = ()) -> Settings:
        given = {
            n: value for n in _PATHS if n not in but and (value := getattr(self, n)) and value != BUNDLED
        }
        return self.replace(
            **{n: [*map(move, v)] if isinstance(v, tuple) else move(v) for n, v in given.items()}
        )

    def to_toml(self) -> str:
        """Every setting that has a value."""
        cleared = dict.fromkeys([*PRESETS.get(str(self.preset), {}), "pretrained"], "none")
        values = self.model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps(values | {name: none for name, none in cleared.items() if name not in values})


def _described() -> str:
    """Each setting with its default and its meaning, for `help(Settings)`."""
    lines = ["", "Parameters", "----------"]
    for name, field in (pair for group in GROUPS for pair in group.model_fields.items()):
        lines.append(f"{name} : default {field.get_default(call_default_factory=True)!r}")
        lines += textwrap.wrap(
            " ".join(str(field.description).split()), 100, initial_indent="    ", subsequent_indent="    "
        )
    return textwrap.indent("\n".join(lines), "    ")


Settings.__doc__ = f"{Settings.__doc__}{_described()}"


def _over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    if any(changes.get(name) not in (None, "none") for name in SCHEDULES):
        base = {name: value for name, value in base.items() if name not in SCHEDULES}
    return base | changes


type SettingsLike = Settings | str | os.PathLike[str] | None


def as_settings(settings: SettingsLike = None, **changes: Any) -> Settings:
    """Settings from an instance, a TOML path or nothing, with keyword changes on top."""
    if settings is not None and not isinstance(settings, Settings):
        settings = Settings.from_toml(settings)
    chosen = Settings(**changes) if settings is None else settings.replace(**changes)
    return with_saved_model(chosen, chosen.model) if chosen.model else chosen
