"""A folder of vintages: a manifest, and weights for each year. docs/pretraining.md has the format."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError

from .... import storage
from ....errors import InputError
from ....settings import Settings
from ....settings.network import BUNDLED
from ...cache import digest
from ...features import Wide
from ..lstm.inference import Networks
from ..lstm.layers import Architecture
from .tasks import RETURNS, TASKS

MANIFEST = "vintages.json"
BUNDLED_FOLDER = Path(__file__).resolve().with_name("daily")


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Design(_Part):
    """What all the vintages of a folder share."""

    interval: str
    features: tuple[str, ...]
    features_version: int
    layers: tuple[str, ...]
    window: int
    seed: int
    most_traded: int
    leave_out: float

    @property
    def shape(self) -> Architecture:
        return Architecture(self.layers, self.window, len(self.features), len(TASKS), skip=True)


class Vintage(_Part):
    sha256: str
    bars: int  # that it could learn from
    slopes: tuple[float, ...]  # for each task, of recent outcomes on earlier vintages' forecasts of them


class Manifest(_Part):
    format: Literal[1] = 1
    credit: str
    command: str
    design: Design
    vintages: dict[int, Vintage]
    trained_on: tuple[str, ...]


class Vintages:
    """Vintage Y has seen only bars from before 1 January of Y."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest, self.design = folder, manifest, manifest.design
        self.key = digest(manifest.vintages)
        self._years = np.array(sorted(manifest.vintages), int)
        self._networks: dict[int, Networks] = {}

    def __deepcopy__(self, memo: object) -> Vintages:
        return self

    def __reduce__(self) -> tuple[Callable[[str], Vintages], tuple[str]]:
        """A worker reads the folder for itself, once."""
        return _named, (BUNDLED if self.folder == BUNDLED_FOLDER else str(self.folder),)

    @classmethod
    def read(cls, folder: Path) -> Vintages:
        try:
            return _parsed(folder.resolve(), (folder / MANIFEST).read_bytes())
        except OSError as error:
            raise InputError(
                f"Cannot read {folder / MANIFEST}: {error.strerror}. --pretrained takes bundled, none, or a "
                "folder that the pretrain command wrote."
            ) from None

    def years_serving(self, times: np.ndarray) -> np.ndarray:
        """The latest vintage from before each time, or NaN."""
        return np.append(np.nan, self._years)[self._years.searchsorted(years_of(times), "right")]

    def outputs(self, year: int, rows: np.ndarray) -> np.ndarray:
        """[window, task], for each window of consecutive `rows`.

        The first half of the networks forecast the returns, and the rest the variances.
        """
        if year not in self._networks:
            self._networks[year] = Networks(self.design.shape, self.weights(year))
        outputs = self._networks[year].sliding(rows)
        returns, variances = outputs.reshape(len(outputs), 2, -1, len(TASKS)).mean(axis=2).swapaxes(0, 1)
        return np.concatenate([returns[:, : len(RETURNS)], variances[:, len(RETURNS) :]], axis=1)

    def weights(self, year: int) -> np.ndarray:
        path = self.folder / f"{year}.safetensors"
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.vintages[year].sha256:
            raise InputError(
                f"{path} is missing or has changed since it was made. Restore it, or pretrain anew."
            )
        return safetensors.numpy.load(content)["weights"].astype(np.float32)

    def add(self, year: int, weights: np.ndarray, bars: int, slopes: list[float]) -> Vintages:
        """Write one more vintage, and then the manifest that lists it."""
        content = safetensors.numpy.save({"weights": weights.astype(np.float16)})
        vintage = Vintage(sha256=hashlib.sha256(content).hexdigest(), bars=bars, slopes=tuple(slopes))
        manifest = self.manifest.model_copy(update={"vintages": self.manifest.vintages | {year: vintage}})
        storage.write_atomically(self.folder / f"{year}.safetensors", content)
        storage.write_atomically(self.folder / MANIFEST, f"{manifest.model_dump_json(indent=1)}\n".encode())
        return Vintages(self.folder, manifest)


def vintages_for(settings: Settings) -> Vintages | None:
    """Those that the settings name. The bundled ones serve daily bars alone."""
    if settings.pretrained is None:
        return None
    vintages = _named(settings.pretrained)
    if settings.interval in (None, interval := vintages.design.interval):
        return vintages
    if settings.pretrained != BUNDLED:
        raise InputError(
            f"--pretrained {settings.pretrained} is for bars of {interval}, not {settings.interval}."
        )
    return None


def years_of(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970


def _named(name: str) -> Vintages:
    return Vintages.read(BUNDLED_FOLDER if name == BUNDLED else Path(name))


@functools.lru_cache(4)
def _parsed(folder: Path, content: bytes) -> Vintages:
    try:
        values = json.loads(content)
        manifest = Manifest.model_validate(values) if values["format"] == 1 else None
    except (ValueError, KeyError, TypeError, ValidationError):
        raise InputError(
            f"{folder / MANIFEST} is damaged, or the pretrain command did not write it."
        ) from None
    if not manifest or manifest.design.features_version != Wide.version:
        raise InputError(f"{folder / MANIFEST} is from a later release. Upgrade lstm-signals.")
    return Vintages(folder, manifest)
