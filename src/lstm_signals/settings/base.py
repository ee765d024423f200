"""What all groups of settings share: immutability, short errors, and types that accept a flag's text."""

import difflib
import os
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from ..errors import InputError

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _paired(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        return value
    items = _listed(value)
    if wrong := [item for item in items if "=" not in str(item)]:
        raise ValueError(f"{wrong[0]!r} should have the form NAME=VALUE")
    return dict(str(item).split("=", 1) for item in items)


Many = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""One value or several."""

Pairs = Annotated[dict[str, T], BeforeValidator(_paired)]
"""A mapping, or NAME=VALUE texts."""


PATH_AS_TEXT = BeforeValidator(_as_text)
Place = Annotated[str | None, PATH_AS_TEXT]
"""A path, kept as text."""


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Group(BaseModel):
    """Settings on one subject. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        rule = first["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        if not first["loc"]:
            return f"{rule}."
        name = str(first["loc"][0])
        if name not in cls.model_fields:
            near = difflib.get_close_matches(name, list(cls.model_fields), 1)
            return f"There is no setting {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")
        return f"{flag(name)} cannot be {first['input']!r}: {rule}."
