"""A folder of saved networks: writing the latest refit to it, and reading it back as a refit's state."""

from __future__ import annotations

import hashlib
import tempfile
from datetime import date
from pathlib import Path

import numpy as np

from .. import storage
from ..child import Arrays, Child
from ..errors import InputError
from ..settings import ForecastSettings, NetworkSettings, Settings
from ..settings.saved import FILE, SavedModel
from .layers import Architecture
from .trust import Earned

KERAS = Child(
    "lstm_signals.forecasting.keras_files",
    "Keras",
    {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"},
)


def prepare(folder: Path) -> None:
    """Before training: refuse a folder in which saving would fail, or overwrite what is not ours."""
    if (folder / FILE).exists():
        SavedModel.read(folder)
    elif foreign := list(folder.glob("network_*.keras")):
        raise InputError(f"{foreign[0]} is not from --save-model. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot save a model in {folder}: {error.strerror}.") from None
    KERAS.start()


def save(
    settings: Settings, shape: Architecture, state: Arrays, trained_before: date, record: Earned
) -> None:
    folder, names = Path(str(settings.save_model)), _file_names(settings)
    with tempfile.TemporaryDirectory() as drafts:
        paths = [str(Path(drafts, name)) for name in names]
        KERAS.call("write", {"weights": state["states"][:, 3]}, shape=shape, paths=paths)
        files = {name: Path(drafts, name).read_bytes() for name in names}
    KERAS.stop()
    kept = {*NetworkSettings.model_fields, *ForecastSettings.model_fields, "inputs", "interval", "adjust"}
    manifest = SavedModel(
        trained_before=trained_before,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        offset=state["scaling"][0].tolist(),
        unit=state["scaling"][1].tolist(),
        record=record,
        settings=settings.model_dump(mode="json", include=kept),
    )
    earlier = SavedModel.read(folder).files if (folder / FILE).exists() else {}
    for name, content in {FILE: manifest.model_dump_json(indent=2).encode(), **files}.items():
        storage.write_atomically(folder / name, content)
    for path in folder.glob("network_*.keras"):
        if path.name in earlier.keys() - files.keys():
            path.unlink()


def load_state(settings: Settings, shape: Architecture) -> Arrays:
    """The saved networks, in the form that `training.refit` returns."""
    saved = SavedModel.read(str(settings.model))
    paths = [Path(str(settings.model), name) for name in _file_names(settings)]
    for path in paths:
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != saved.files.get(path.name):
            raise InputError(f"{path} is missing or has changed since it was saved. Save the model again.")
    weights = KERAS.call("read", {}, shape=shape, paths=[str(path.resolve()) for path in paths])["weights"]
    KERAS.stop()
    return {
        "states": np.stack([weights] * 4, axis=1),
        "scaling": np.array([saved.offset, saved.unit]),
        "losses": np.full((1, 2), np.nan),
        "held": np.zeros(1, int),
    }


def _file_names(settings: Settings) -> list[str]:
    return [f"network_{number + 1}.keras" for number in range(settings.networks)]
