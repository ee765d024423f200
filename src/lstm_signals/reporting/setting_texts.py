"""Settings as a page shows them. A page gets shared, so a file is shown without the folders above it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from ..evaluation.wording import legible
from ..settings import GROUPS, Settings


def without_folders(text: str) -> str:
    """The last part of a path from any system."""
    return PureWindowsPath(text).name or text


def setting_text(name: str, value: Any) -> str:
    """`value` is as in a TOML file."""
    if isinstance(value, Mapping):
        return ", ".join(f"{legible(key)}={setting_text(name, item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(setting_text(name, item) for item in value)
    if isinstance(value, str):
        return legible(value if name in ("ticker", "columns", "stock_splits") else without_folders(value))
    return str(value).lower().removesuffix(".0")


def grouped_settings(settings: Settings) -> dict[str, dict[str, str]]:
    """Every setting that has a value, under the name of its group."""
    values = settings.model_dump(mode="json", exclude_none=True)
    texts = {name: setting_text(name, value) for name, value in values.items()}
    return {
        str(group.__doc__): {name: texts[name] for name in group.model_fields if texts.get(name)}
        for group in GROUPS
    }
