"""What the training process serves. It keeps traced graphs and nothing else: arrays in, arrays out."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from ....child import Arrays
from . import graph
from .layers import Architecture, Objective

# A graph runs on the thread that calls it, which spares each small operation a trip to a pool. At these
# sizes a second thread inside an operation gains nothing; a thread per network does.
_INLINE = tf.compat.v1.ConfigProto(
    device_count={"GPU": 0},
    intra_op_parallelism_threads=1,
    inter_op_parallelism_threads=-1,
    graph_options={"rewrite_options": {"disable_meta_optimizer": True}},
    experimental={"executor_type": "SINGLE_THREADED_EXECUTOR"},
)
_SHARE = os.environ.get("OMP_NUM_THREADS", "")  # set where several workers divide the cores
_THREADS = ThreadPoolExecutor(int(_SHARE) or None if _SHARE.isdecimal() else os.process_cpu_count())


def train(arrays: Arrays, shape: list[Any], objective: list[Any]) -> Arrays:
    """One run of `graph.train` per network. All arrays but `inputs` and `rates` have a row per network."""
    *_, scored, _, labels = arrays["labels"].shape
    kinds = Architecture(*_hashable(shape)), Objective(*_hashable(objective))
    steps = _traced(*kinds, scored, labels, arrays["inputs"].dtype.name)

    def run(n: int) -> list[np.ndarray]:
        state, windows, labels = arrays["states"][n], arrays["windows"][n], arrays["labels"][n]
        return steps(
            state, arrays["inputs"], windows, labels, arrays["rates"], arrays["seeds"][n], arrays["decays"][n]
        )

    states, losses = zip(*_THREADS.map(run, range(len(arrays["states"]))), strict=True)
    return {"states": np.stack(states), "losses": np.stack(losses)}


def _hashable(values: list[Any]) -> list[Any]:
    return [tuple(value) if isinstance(value, list) else value for value in values]


@functools.lru_cache(16)
def _traced(
    shape: Architecture, objective: Objective, scored: int, labels: int, dtype: str
) -> Callable[..., list[np.ndarray]]:
    """In a session, since only a session's threads can be chosen without changing the whole process."""
    function = tf.function(lambda *arguments: graph.train(shape, objective, *arguments), autograph=False)
    traced = function.get_concrete_function(
        tf.TensorSpec([4, sum(shape.sizes)]),
        tf.TensorSpec([None, shape.inputs], dtype),
        tf.TensorSpec([None, shape.window, None], tf.int32),
        tf.TensorSpec([None, scored, None, labels]),
        tf.TensorSpec([None, 3]),
        tf.TensorSpec([], tf.int64),
        tf.TensorSpec([]),
    )
    session = tf.compat.v1.Session(graph=traced.graph, config=_INLINE)
    names = [one.name for one in traced.inputs]
    return lambda *arguments: session.run(traced.outputs, dict(zip(names, arguments, strict=True)))
