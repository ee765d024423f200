"""Running trained networks, in NumPy."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from .layers import Architecture, Layer

CELLS = 32_768
"""Windows are run about this many units at a time, so that the work stays in the processor's cache."""

_EXPONENTS = np.array([-1, -2, -1, -1], np.float32)
"""By gate, so that one `exp` serves all four, at a third of the cost of `tanh` on many processors:
sigmoid(x) is 1 / (1 + exp(-x)), and tanh(x) is 2 / (1 + exp(-2 x)) - 1."""
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
}


class Networks:
    """Networks of one shape, from their flat `weights` [network, weight].

    A window has the same outputs, to the bit, in any batch. Within, arrays have the batch last.
    """

    def __init__(self, shape: Architecture, weights: np.ndarray) -> None:
        self._window, self._layers = shape.window, []
        for layer, arrays in shape.unflatten(weights.astype(np.float32)):
            if arrays:
                kernel, bias = arrays[0].swapaxes(1, 2), arrays[1][:, :, None]
                parts = [*map(_on_grid, np.split(kernel, [layer.inputs], axis=2)), bias]
                if layer.kind == "lstm":
                    parts = [part * _EXPONENTS.repeat(layer.units)[:, None] for part in parts]
                self._layers.append(_Weights(layer, *parts))
        self._batch = max(32, CELLS // (len(weights) * max(one.layer.units for one in self._layers)))

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Outputs [batch, network, output] for `windows` [batch, window, inputs], or one such per network."""
        steps = (windows[None] if windows.ndim == 3 else windows).transpose(2, 0, 3, 1)

        def run(start: int) -> np.ndarray:
            x = steps[..., start : start + self._batch]
            return self._outputs(self._layers[0].applied(x), x[-1])

        return self._in_batches(run, steps.shape[-1])

    def sliding(self, rows: np.ndarray) -> np.ndarray:
        """The same for every window of consecutive `rows` [bar, inputs], each of which is read only once."""
        earlier = self._window - 1

        def run(start: int) -> np.ndarray:
            x = rows[start : start + self._batch + earlier].T[None]
            gates, size = self._layers[0].applied(x), x.shape[-1] - earlier
            steps = (gates[..., step : step + size] for step in range(self._window))
            return self._outputs(steps, x[..., earlier:])

        return self._in_batches(run, len(rows) - earlier)

    def _in_batches(self, run: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        # Threads gain nothing on products this small, and in a sweep they fight over the cores.
        with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(over="ignore"):
            outputs = [run(start) for start in range(0, count, self._batch)]
        return np.concatenate(outputs, axis=-1, dtype=float).transpose(2, 0, 1)

    def _outputs(self, first_gates: Iterable[np.ndarray], last_inputs: np.ndarray) -> np.ndarray:
        """From what the inputs of each step add to the first layer's gates."""
        steps = _lstm(self._layers[0].recurrent, first_gates)
        for weights in self._layers[1:]:
            if weights.layer.kind == "lstm":
                steps = _lstm(weights.recurrent, map(weights.applied, steps))
                continue
            x = steps[-1]
            if x.shape[1] < weights.layer.inputs:
                x = np.concatenate([x, last_inputs.repeat(len(x) // len(last_inputs), axis=0)], axis=1)
            steps = [_ACTIVATIONS[weights.layer.option](weights.applied(x))]
        return steps[-1]


class _Weights(NamedTuple):
    """One layer's, as [network, row, column]."""

    layer: Layer
    direct: np.ndarray
    recurrent: np.ndarray
    bias: np.ndarray

    def applied(self, x: np.ndarray) -> np.ndarray:
        return _affine(self.direct, x, self.bias)


_thread_pools = functools.cache(ThreadpoolController)


def _affine(matrix: np.ndarray, x: np.ndarray, added: np.ndarray) -> np.ndarray:
    """`matrix @ x + added`, in single precision.

    A matrix product sums in an order that depends on the batch. With both factors `_on_grid`, any sum below
    32 is exact in double precision, so the order cannot matter.
    """
    product = (matrix @ _on_grid(x)).astype(np.float32)
    product += added
    return product


def _on_grid(values: np.ndarray) -> np.ndarray:
    """As multiples of 2 ** -24, which is what adding one rounds a float32 to."""
    rounded = np.add(values, 1, dtype=np.float32).astype(float, order="C")
    rounded -= 1
    return rounded


def _lstm(recurrent: np.ndarray, from_inputs: Iterable[np.ndarray]) -> list[np.ndarray]:
    """The hidden state [network, unit, batch] after each step."""
    networks, _, units = recurrent.shape
    hidden: list[np.ndarray] = []
    cell: np.ndarray = np.zeros(1, np.float32)
    for added in from_inputs:
        divisors = np.exp(_affine(recurrent, hidden[-1], added) if hidden else added)
        divisors += 1  # infinite for a gate that is shut
        by_gate = divisors.reshape(networks, 4, units, -1).swapaxes(0, 1)
        input_gate, candidate, forget_gate, output_gate = by_gate
        cell = cell / forget_gate + (2 / candidate - 1) / input_gate
        hidden.append(np.tanh(cell) / output_gate)
    return hidden
