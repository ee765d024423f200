"""What the training process serves. It keeps traced graphs and nothing else: arrays in, arrays out."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..child import Arrays
from .layers import Architecture

# TensorFlow imports these if it can, which doubles its start-up, and nothing here uses them.
sys.modules.update(dict.fromkeys(["keras", "pandas", "scipy", "h5py"]))  # type: ignore[arg-type]

import tensorflow as tf  # noqa: E402
from tensorflow.core.protobuf import config_pb2  # noqa: E402

from . import network  # noqa: E402

# A graph runs on the thread that calls it, which spares each small operation a trip to a pool. At these
# sizes a second thread inside an operation gains nothing; a thread per network does.
_INLINE = config_pb2.ConfigProto(
    device_count={"GPU": 0},
    intra_op_parallelism_threads=1,
    inter_op_parallelism_threads=-1,
    graph_options={"rewrite_options": {"disable_meta_optimizer": True}},
    experimental={"executor_type": "SINGLE_THREADED_EXECUTOR"},
)
_SHARE = os.environ.get("OMP_NUM_THREADS", "")  # set where several workers divide the cores
_THREADS = ThreadPoolExecutor(int(_SHARE) or None if _SHARE.isdecimal() else os.cpu_count())
_LANES = 8
"""A matrix product may round a row differently by its place and by the number of rows. So windows are
forecast this many at a time, each in the lane that its own bits choose, whatever its company."""


def train(arrays: Arrays, shape: list[Any]) -> Arrays:
    """One run of `network.train` per network. All arrays but `inputs` and `rates` have a row per network."""
    penalised = bool(arrays["decays"].any())
    graph = _training_graph(_architecture(shape), arrays["labels"].shape[2], penalised)

    def run(n: int) -> list[np.ndarray]:
        state, windows, labels = arrays["states"][n], arrays["windows"][n], arrays["labels"][n]
        seed, decay = arrays["seeds"][n, ...], arrays["decays"][n, ...]
        return graph(state, arrays["inputs"], windows, labels, arrays["rates"], seed, decay)

    states, losses = zip(*_THREADS.map(run, range(len(arrays["states"]))), strict=True)
    return {"states": np.stack(states), "losses": np.stack(losses)}


def predict(arrays: Arrays, shape: list[Any]) -> Arrays:
    """Outputs [batch, network, output] for `windows` [batch, window, inputs], or one such per network."""
    weights, windows = arrays["weights"], arrays["windows"]
    windows = windows[:, None] if windows.ndim == 3 else windows.swapaxes(0, 1)
    lanes = [zlib.crc32(window.tobytes()) % _LANES for window in windows]
    queues = [itertools.count() for _ in range(_LANES)]
    turns = [next(queues[lane]) for lane in lanes]
    *_, window, width = windows.shape
    batches = np.zeros((max(turns) + 1, len(weights), window, _LANES, width), np.float32)
    batches[turns, :, :, lanes] = windows
    graph, each = _forecast_graph(_architecture(shape), len(weights)), _THREADS.map if any(turns) else map
    return {"outputs": np.array(list(each(lambda batch: graph(weights, batch)[0], batches)))[turns, lanes]}


def _architecture(shape: list[Any]) -> Architecture:
    return Architecture(tuple(shape[0]), *shape[1:])


@functools.lru_cache(16)
def _training_graph(shape: Architecture, scored: int, penalised: bool) -> Callable[..., list[np.ndarray]]:
    return _trace(
        lambda *arguments: network.train(shape, *arguments[: 7 if penalised else 6]),
        tf.TensorSpec([4, sum(shape.sizes)]),
        tf.TensorSpec([None, shape.inputs]),
        tf.TensorSpec([None, shape.window, None], tf.int32),
        tf.TensorSpec([None, scored, None]),
        tf.TensorSpec([None, 2]),
        tf.TensorSpec([], tf.int64),
        tf.TensorSpec([]),
    )


@functools.lru_cache(16)
def _forecast_graph(shape: Architecture, networks: int) -> Callable[..., list[np.ndarray]]:
    def forecast(weights: Any, windows: Any) -> list[Any]:
        pairs = zip(tf.unstack(weights), tf.unstack(windows), strict=True)
        return [tf.transpose(tf.concat([network.forward(shape, *pair) for pair in pairs], 0), [1, 0, 2])]

    weights = tf.TensorSpec([networks, sum(shape.sizes)])
    return _trace(forecast, weights, tf.TensorSpec([networks, shape.window, _LANES, shape.inputs]))


def _trace(function: Callable[..., Any], *signature: Any) -> Callable[..., list[np.ndarray]]:
    """A session's callable takes arrays as they are. An eager call costs more than a small graph does."""
    traced = tf.function(function, autograph=False).get_concrete_function(*signature)
    names = config_pb2.CallableOptions(
        feed=[tensor.name for tensor in traced.inputs], fetch=[tensor.name for tensor in traced.outputs]
    )
    return tf.compat.v1.Session(graph=traced.graph, config=_INLINE)._make_callable_from_options(names)
