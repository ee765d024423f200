"""The shape of a network, and its weights as one flat vector. Nothing here needs TensorFlow."""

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


class Objective(NamedTuple):
    """The weight in the loss of each output. The outputs are the means, and then the log variances."""

    means: tuple[float, ...] = (1.0,)  # by squared error
    variances: tuple[float, ...] = ()  # by likelihood: of labels of their own, or else of the means' errors
    penalised: bool = False  # by the group lasso
    clipped: bool = False  # whether the gradient's length is limited to one


class Architecture(NamedTuple):
    """Plain values, so that it crosses to the training process as JSON."""

    specs: tuple[str, ...]  # as in Settings.layers
    window: int
    inputs: int
    outputs: int
    skip: bool = False  # whether the output layer also reads the last bar's inputs, as a linear model would

    def layers(self) -> Iterator[Layer]:
        width = self.inputs
        for spec in self.specs:
            kind, size, *activation = spec.split(":")
            if kind == "dropout":
                yield Layer(kind, width, width, size)
            else:
                yield Layer(kind, width, int(size), activation[0] if activation else "linear")
                width = int(size)
        yield Layer("dense", width + self.skip * self.inputs, self.outputs, "linear")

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

    def unflatten(self, weights: np.ndarray) -> Iterator[tuple[Layer, list[np.ndarray]]]:
        """Each layer with its kernel and bias, from flat vectors along the last axis."""
        parts = iter(np.split(weights, np.cumsum(self.sizes), axis=-1))
        for layer in self.layers():
            yield layer, [next(parts).reshape(*weights.shape[:-1], *shape) for shape in layer.shapes]

    def to_keras(self, weights: np.ndarray) -> list[np.ndarray]:
        """A flat vector as the arrays that `set_weights` takes, on stock layers of this shape."""
        arrays = []
        for layer, own in self.unflatten(weights):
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
