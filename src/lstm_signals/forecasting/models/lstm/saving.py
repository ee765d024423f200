"""A folder of saved networks: writing a refit to it, and reading it back as a refit's state."""

import hashlib
import tempfile
from datetime import date
from pathlib import Path

import numpy as np

from .... import storage
from ....child import Arrays, Child
from ....errors import InputError
from ....settings import ForecastSettings, NetworkSettings, Settings
from ....settings.saved_model import FILE, SavedModel
from ...combining import TrackRecords
from . import process
from .layers import Architecture

KERAS = Child(
    "lstm_signals.forecasting.models.lstm.keras_files",
    "Keras",
    {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"},
)
_KEPT = {*NetworkSettings.model_fields, *ForecastSettings.model_fields, "inputs", "interval", "adjust"}


def prepare(folder: Path) -> None:
    """Before training: refuse a folder in which saving would fail, or overwrite what is not ours."""
    if (folder / FILE).exists():
        SavedModel.read(folder)
    elif foreign := list(folder.glob("network_*.keras")):
        raise InputError(f"{foreign[0]} is not from --save-model. Choose another folder.")
    storage.check_writable(folder)
    KERAS.start()


def save(
    settings: Settings,
    shape: Architecture,
    features: list[str],
    state: Arrays,
    trained_before: date,
    records: TrackRecords,
) -> None:
    folder, names = Path(str(settings.save_model)), _file_names(settings)
    with tempfile.TemporaryDirectory() as drafts:
        paths = [str(Path(drafts, name)) for name in names]
        KERAS.call("write", {"weights": process.averaged_weights(state)}, shape=shape, paths=paths)
        files = {name: Path(drafts, name).read_bytes() for name in names}
    KERAS.stop()
    manifest = SavedModel(
        trained_before=trained_before,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        features=features,
        offset=state["scaling"][0].tolist(),
        unit=state["scaling"][1].tolist(),
        record=records,
        settings=settings.with_absolute_paths().model_dump(mode="json", include=_KEPT - {"forecaster"}),
    )
    earlier = SavedModel.read(folder).files if (folder / FILE).exists() else {}
    storage.write_together(folder, files | {FILE: manifest.model_dump_json(indent=2).encode()})
    for path in folder.glob("network_*.keras"):
        if path.name in earlier.keys() - files.keys():
            path.unlink()


def read(settings: Settings) -> SavedModel:
    """The manifest of `settings.model`, once its files are found to be whole."""
    saved = SavedModel.read(str(settings.model))
    for path in _paths(settings):
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != saved.files.get(path.name):
            raise InputError(f"{path} is missing or has changed since it was saved. Save the model again.")
    return saved


def load_state(settings: Settings, shape: Architecture, saved: SavedModel) -> Arrays:
    paths = [str(path.resolve()) for path in _paths(settings)]
    state = process.first_state(KERAS.call("read", {}, shape=shape, paths=paths)["weights"])
    KERAS.stop()
    return state | {"scaling": np.array([saved.offset, saved.unit]), "losses": np.full((1, 2), np.nan)}


def _paths(settings: Settings) -> list[Path]:
    return [Path(str(settings.model), name) for name in _file_names(settings)]


def _file_names(settings: Settings) -> list[str]:
    return [f"network_{number + 1}.keras" for number in range(settings.networks)]
