"""Five well-known LSTM recipes, each as a set of settings. docs/presets.md compares them."""

from typing import Any

_TUTORIAL = {
    "target": "level",
    "scaler": "minmax",
    "networks": 1,
    "temper": False,
    "batch_size": 32,
    "learning_rate": 0.001,
    "weight_decay": 0,
    "adjust": "splits",
}

PRESETS: dict[str, dict[str, Any]] = {
    "stacked-2x50": {
        **_TUTORIAL,
        "layers": ("lstm:50", "lstm:50", "dense:25"),
        "window": 60,
        "epochs": 1,
        "batch_size": 1,
        "train_fraction": 0.8,
    },
    "deep-4x50": {
        **_TUTORIAL,
        "layers": ("lstm:50", "dropout:0.2") * 4,
        "window": 60,
        "epochs": 100,
        "batch_size": 20,
        "train_fraction": 0.955,
    },
    "wide-256": {
        **_TUTORIAL,
        "layers": ("lstm:256",),
        "window": 10,
        "epochs": 300,
        "shuffle": False,
        "adjust": "all",
        "train_fraction": 0.9,
        "validation_fraction": 0.1,  # the recipe validates on its test span; this one precedes it
    },
    "dropout-3x50": {
        **_TUTORIAL,
        "layers": ("lstm:50", "dropout:0.2") * 3,
        "window": 15,
        "scaler": "standard",
        "epochs": 25,
        "train_fraction": 0.8,
        "validation_fraction": 0.25,
    },
    "short-64": {
        **_TUTORIAL,
        "layers": ("lstm:64", "dense:32:relu", "dense:32:relu"),
        "window": 3,
        "scaler": "none",
        "epochs": 100,
        "patience": 20,
        "train_fraction": 0.9,
        "validation_fraction": 1 / 9,
    },
}
