"""model.json, which says what the networks in a folder are. docs/presets.md describes the format."""

from __future__ import annotations

import json
from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, NaiveDatetime, ValidationError

from ..errors import InputError
from .base import flag

if TYPE_CHECKING:
    from . import Settings

FILE = "model.json"
_FIXED = ("layers", "window", "target", "scaler", "networks", "temper", "inputs", "interval", "adjust")


class SavedModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: Literal[2] = 2
    trained_before: date | NaiveDatetime
    files: dict[str, str]  # the SHA-256 of each network's file
    features: list[str]  # those that the networks read, before any of the user's inputs
    offset: list[float]
    unit: list[float]
    record: list[tuple[int, list[float]]]  # the networks' track records by then: see combining.py
    settings: dict[str, Any]

    @classmethod
    def read(cls, folder: str | Path) -> SavedModel:
        path = Path(folder, FILE)
        try:
            values = json.loads(path.read_bytes())
            if (version := values["format"]) in (1, 2):
                return cls.model_validate(_from_format_1(values) if version == 1 else values)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. --save-model writes it.") from None
        except (ValueError, KeyError, TypeError, ValidationError):
            raise InputError(f"{path} is damaged, or --save-model did not write it.") from None
        raise InputError(f"{path} has format {version!r}, from a later release. Upgrade lstm-signals.")


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """It had fixed features and no pretrained networks, and one record of trust for all three returns."""
    features = [f"{kind}_{lag}" for kind in ("return", "abs_return") for lag in range(9, -1, -1)]
    features += ["gap", "size_2", "size_15", "size_50", "trend_20", "relative_volume", "anniversary"]
    records = [
        (seen, [mean for mean in means for _ in range(3 if number == 1 else 1)])
        for number, (seen, means) in enumerate(values["record"])
    ]
    settings = values["settings"] | {"pretrained": None}
    return values | {"format": 2, "features": features, "record": records, "settings": settings}


def with_saved_model(settings: Settings, folder: str) -> Settings:
    """Take up the settings that the networks depend on, and forecast no bar that they were trained on."""
    saved, given = SavedModel.read(folder), settings.model_fields_set
    # Recursive forecasts can run to any horizon; the others were trained for one.
    names = (*_FIXED, *["horizon"] * (saved.settings.get("scaler") == "trailing"))
    fixed = type(settings)(**{name: saved.settings.get(name) for name in names})
    for name in given.intersection(names):
        if getattr(settings, name) not in (needed := getattr(fixed, name), None):
            raise InputError(f"The model in {folder} needs {flag(name)} {needed}. Leave that flag out.")
    for name in given.intersection(("refit", "train_fraction", "save_model")):
        if getattr(settings, name):
            raise InputError(f"--model does not train, so {flag(name)} cannot go with it.")
    for name in ("holdout", "test_start"):
        if (first := getattr(settings, name)) and _moment(first) < _moment(saved.trained_before):
            raise InputError(
                f"{flag(name)} is {first}, but the model in {folder} was trained on the bars before "
                f"{saved.trained_before}, which cannot be scored. Use that date or a later one."
            )
    untrained = {"epochs": None, "patience": None, "validation_fraction": 0}
    if "pretrained" not in given:
        untrained["pretrained"] = saved.settings.get("pretrained")
    holdout = settings.holdout or saved.trained_before
    return settings.replace(**{name: getattr(fixed, name) for name in names}, **untrained, holdout=holdout)


def _moment(when: date) -> datetime:
    return when if isinstance(when, datetime) else datetime.combine(when, time())
