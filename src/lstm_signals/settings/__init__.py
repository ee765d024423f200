"""Every setting, with its default, its check and its help text. Flags and TOML files derive from these."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..errors import InputError
from .forecast import ForecastSettings
from .output import OutputSettings
from .prices import PriceSettings
from .trading import BaselineSettings, TradingSettings

GROUPS = (PriceSettings, ForecastSettings, TradingSettings, BaselineSettings, OutputSettings)


class Settings(OutputSettings, BaselineSettings, TradingSettings, ForecastSettings, PriceSettings):
    """All settings, by the names that flags, TOML files and the indicator use. Frozen and keyword-only.

    Examples
    --------
    >>> Settings(commission_bps=2, allow_short=True).replace(seed=1).seed
    1
    """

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
        files = {n: str(path.parent / f) for n in ("strategy", "forecasts") if (f := getattr(settings, n))}
        return settings.replace(csv=[path.parent / file for file in settings.csv], **files)

    def to_toml(self) -> str:
        """Every setting that has a value."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))


SettingsLike = Settings | str | os.PathLike[str] | None


def as_settings(settings: SettingsLike = None, **changes: Any) -> Settings:
    """Settings from an instance, a TOML path or nothing, with keyword changes on top."""
    if settings is None:
        return Settings(**changes)
    return (settings if isinstance(settings, Settings) else Settings.from_toml(settings)).replace(**changes)
