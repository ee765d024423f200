"""The shape of a network, and its weights as one flat vector. Nothing here needs TensorFlow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    kind: str  # lstm, dense or dropout
    inputs: int
    units: int
    option: str = ""  # a dense layer's activation, or a dropout layer's rate

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Kernel and bias. An LSTM's kernel has the input rows, then the recurrent ones, and its gates
        are in the fused kernel's order: input, candidate, forget, output."""
        if self.kind == "lstm":
            return [(self.inputs + self.units, 4 * self.units), (4 * self.units,)]
        return [(self.inputs, self.units), (self.units,)] if self.kind == "dense" else []


class Architecture(NamedTuple):
    """Plain values, so that it crosses to the training process as JSON."""

    specs: tuple[str, ...]  # as in Settings.layers
    window: int
    inputs: int
    outputs: int  # the mean, and optionally the log variance

    def layers(self) -> Iterator[Layer]:
        width = self.inputs
        for spec in (*self.specs, f"dense:{self.outputs}"):
            kind, size, *activation = spec.split(":")
            if kind == "dropout":
                yield Layer(kind, width, width, size)
            else:
                yield Layer(kind, width, int(size), activation[0] if activation else "linear")
                width = int(size)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [shape for layer in self.layers() for shape in layer.shapes]

    @property
    def sizes(self) -> list[int]:
        return [int(np.prod(shape)) for shape in self.shapes]

    def first_weights(self, rng: np.random.Generator) -> np.ndarray:
        """As Keras starts them: Glorot kernels, orthogonal recurrence, a forget bias of one."""
        parts = []
        for layer in self.layers():
            if layer.kind == "dropout":
                continue
            bias = np.zeros(layer.shapes[1])
            parts.append(
                rng.uniform(-1, 1, (layer.inputs, len(bias))) * np.sqrt(6 / (layer.inputs + len(bias)))
            )
            if layer.kind == "lstm":
                q, r = np.linalg.qr(rng.normal(size=(len(bias), layer.units)))
                parts.append((q * np.sign(np.diag(r))).T)
                bias[2 * layer.units : 3 * layer.units] = 1
            parts.append(bias)
        return np.concatenate([part.ravel() for part in parts]).astype(np.float32)

    def to_keras(self, weights: np.ndarray) -> list[np.ndarray]:
        """A flat vector as the arrays that `set_weights` takes, on stock layers of this shape."""
        parts = iter(np.split(weights, np.cumsum(self.sizes)))
        arrays = []
        for layer in self.layers():
            own = [next(parts).reshape(shape) for shape in layer.shapes]
            if layer.kind == "lstm":
                own = [_swap_gates(array) for array in (*np.split(own[0], [layer.inputs]), own[1])]
            arrays += own
        return arrays

    def from_keras(self, arrays: list[np.ndarray]) -> np.ndarray:
        places = np.concatenate([part.ravel() for part in self.to_keras(np.arange(sum(self.sizes)))])
        return np.concatenate([array.ravel() for array in arrays])[places.argsort()]


def _swap_gates(array: np.ndarray) -> np.ndarray:
    """Keras has the forget gate before the candidate."""
    first, second, third, fourth = np.split(array, 4, axis=-1)
    return np.concatenate([first, third, second, fourth], axis=-1)
