"""Running trained networks, in NumPy."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from .layers import Architecture

CELLS = 20_000
"""Windows are run about this many units at a time, so that the work stays in the processor's cache."""
DECIMALS = 7
"""A matrix product may round a window differently by its company. In double precision, and then rounded to
this, a window has the same outputs in any batch."""
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
}


class Networks:
    """Networks of one shape, from their flat `weights` [network, weight]. Arrays have the batch last."""

    def __init__(self, shape: Architecture, weights: np.ndarray) -> None:
        self._layers = []
        for layer, arrays in shape.unflatten(weights.astype(float)):
            if arrays:
                matrix = np.concatenate([arrays[0], arrays[1][:, None]], axis=1).swapaxes(1, 2)
                self._layers.append((layer, _for_one_tanh(matrix) if layer.kind == "lstm" else matrix))
        self._batch = max(32, CELLS // (len(weights) * max(layer.units for layer, _ in self._layers)) // 4)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Outputs [batch, network, output] for `windows` [batch, window, inputs], or one such per network."""
        steps = (windows[None] if windows.ndim == 3 else windows).transpose(2, 0, 3, 1)
        starts = range(0, steps.shape[-1], self._batch)
        # Threads gain nothing on products this small, and in a sweep they fight over the cores.
        with _thread_pools().limit(limits=1, user_api="blas"):
            outputs = [self._run(steps[..., start : start + self._batch]) for start in starts]
        return np.concatenate(outputs, axis=-1).transpose(2, 0, 1).round(DECIMALS)

    def _run(self, inputs: np.ndarray) -> np.ndarray:
        x = inputs  # [step, network, column, batch]
        for layer, matrix in self._layers:
            if layer.kind == "lstm":
                x = _lstm(matrix, x)
                continue
            outputs = matrix[:, :, : x.shape[2]] @ x[-1] + matrix[:, :, -1:]
            if x.shape[2] < layer.inputs:
                outputs += matrix[:, :, x.shape[2] : -1] @ inputs[-1]
            x = _ACTIVATIONS[layer.option](outputs)[None]
        return x[-1]


_thread_pools = functools.cache(ThreadpoolController)


def _for_one_tanh(matrix: np.ndarray) -> np.ndarray:
    """Halves the gates' rows and puts them first: sigmoid(x) is (1 + tanh(x / 2)) / 2."""
    input_gate, candidate, forget_gate, output_gate = np.split(matrix, 4, axis=1)
    return np.concatenate([input_gate / 2, forget_gate / 2, output_gate / 2, candidate], axis=1)


def _lstm(matrix: np.ndarray, x: np.ndarray) -> np.ndarray:
    (steps, _, width, batch), networks, units = x.shape, len(matrix), matrix.shape[1] // 4
    read = np.empty((steps + 1, networks, width + units + 1, batch))  # the input, the hidden state, a one
    read[:-1, :, :width], read[0, :, width:-1], read[:, :, -1] = x, 0, 1
    gates, cell = np.empty((networks, 4 * units, batch)), np.zeros((networks, units, batch))
    sigmoids = gates[:, : 3 * units]
    input_gate, forget_gate, output_gate, candidate = gates.reshape(networks, 4, units, batch).swapaxes(0, 1)
    for step, hidden in zip(read, read[1:, :, width:-1], strict=False):
        np.tanh(np.matmul(matrix, step, out=gates), out=gates)
        sigmoids *= 0.5
        sigmoids += 0.5
        cell *= forget_gate
        cell += input_gate * candidate
        np.multiply(output_gate, np.tanh(cell), out=hidden)
    return read[1:, :, width:-1]
