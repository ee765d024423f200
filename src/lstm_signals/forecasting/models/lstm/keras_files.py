"""Networks as .keras files of stock layers. Only a child process imports this."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from ....child import Arrays
from .layers import Architecture


def write(arrays: Arrays, shape: list[Any], paths: list[str]) -> Arrays:
    """A file for each row of `weights`."""
    architecture = Architecture(*shape)
    model = stock_model(architecture)
    for weights, path in zip(arrays["weights"], paths, strict=True):
        model.set_weights(architecture.to_keras(weights))
        model.save(path)
    return {}


def read(arrays: Arrays, shape: list[Any], paths: list[str]) -> Arrays:
    """Only the weights are read, so nothing in a file can name code to run."""
    architecture, weights = Architecture(*shape), []
    model = stock_model(architecture)
    for path in paths:
        model.load_weights(Path(path))
        weights.append(architecture.from_keras(model.get_weights()))
    return {"weights": np.stack(weights)}


def stock_model(shape: Architecture) -> keras.Model:
    layers = list(shape.layers())
    model = keras.Sequential([keras.Input((shape.window, shape.inputs))])
    for number, layer in enumerate(layers):
        if layer.kind == "lstm":
            feeds_another = any(later.kind == "lstm" for later in layers[number + 1 :])
            model.add(keras.layers.LSTM(layer.units, return_sequences=feeds_another))
        elif layer.kind == "dense":
            model.add(keras.layers.Dense(layer.units, layer.option))
        else:
            model.add(keras.layers.Dropout(float(layer.option)))
    return model
