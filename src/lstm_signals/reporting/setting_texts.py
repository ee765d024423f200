"""Settings as a page shows them. A page gets shared, so a file is shown without the folders above it."""

import re
from collections.abc import Mapping
from typing import Any

from ..settings import GROUPS, Settings
from ..wording import legible

_FOLDERS = re.compile(
    r"""(?<![^\s'(=])                      # at the start of a word
    (?:[A-Za-z]:|~|\.\.?)? [/\\]+          # a root, on any system
    (?:[^/\\:\n]* [^/\\:\s] [/\\])*        # folders, whose names may hold spaces
    (?=[^\s/\\])                           # and then a name, which stays""",
    re.VERBOSE,
)


def without_folders(text: str) -> str:
    """`text`, with each full path in it cut down to its last part."""
    return _FOLDERS.sub("", text)


def setting_text(value: Any) -> str:
    """`value` is as in a TOML file."""
    if value in (None, [], {}):
        return "none"
    if isinstance(value, Mapping):
        return ", ".join(f"{legible(key)}={setting_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(setting_text, value))
    return (
        legible(without_folders(value)) if isinstance(value, str) else str(value).lower().removesuffix(".0")
    )


def grouped_settings(settings: Settings) -> dict[str, dict[str, str]]:
    """Every setting that has a value, under the name of its group."""
    values = settings.model_dump(mode="json", exclude_none=True)
    texts = {name: setting_text(value) for name, value in values.items()}
    return {
        str(group.__doc__): {
            name: texts[name] for name in group.model_fields if texts.get(name, "none") != "none"
        }
        for group in GROUPS
    }
