"""Every setting, with its default, its check and its help text. Flags and TOML files derive from these."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..errors import InputError
from .forecast import SCHEDULES, ForecastSettings
from .network import NetworkSettings
from .output import OutputSettings
from .presets import PRESETS
from .prices import PriceSettings
from .saved import with_saved_model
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
        optional = {name for name, field in Settings.model_fields.items() if field.default is None}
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
        files = {
            n: str(path.parent / f) for n in ("strategy", "forecasts", "model") if (f := getattr(settings, n))
        }
        lists = {n: [path.parent / file for file in getattr(settings, n)] for n in ("csv", "forecaster")}
        return settings.replace(**lists, **files)

    def to_toml(self) -> str:
        """Every setting that has a value."""
        cleared = dict.fromkeys(PRESETS.get(str(self.preset), {}), "none")
        values = self.model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps(values | {name: none for name, none in cleared.items() if name not in values})


def _over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    if any(changes.get(name) not in (None, "none") for name in SCHEDULES):
        base = {name: value for name, value in base.items() if name not in SCHEDULES}
    return base | changes


SettingsLike = Settings | str | os.PathLike[str] | None


def as_settings(settings: SettingsLike = None, **changes: Any) -> Settings:
    """Settings from an instance, a TOML path or nothing, with keyword changes on top."""
    if settings is not None and not isinstance(settings, Settings):
        settings = Settings.from_toml(settings)
    chosen = Settings(**changes) if settings is None else settings.replace(**changes)
    return with_saved_model(chosen, chosen.model) if chosen.model else chosen
