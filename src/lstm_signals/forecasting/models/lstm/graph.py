"""Training one network, as TensorFlow functions of a flat weight vector. Only the worker imports this."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .layers import Architecture, Objective

type Tensor = Any
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": tf.nn.relu,
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
}


def _unflatten(shape: Architecture, weights: Tensor) -> list[Tensor]:
    return [tf.reshape(*part) for part in zip(tf.split(weights, shape.sizes), shape.shapes, strict=True)]


def _forward(shape: Architecture, parts: list[Tensor], x: Tensor, scored: int, seed: Tensor) -> Tensor:
    """Outputs [scored, batch, outputs] at the last steps of `x` [window, batch, inputs]."""

    def scored_steps(steps: Tensor) -> Tensor:
        return tf.reshape(tf.slice(steps, [shape.window - scored, 0, 0], [-1, -1, -1]), [-1, steps.shape[2]])

    layers, arrays, inputs = list(shape.layers()), iter(parts), x
    last_lstm = max(index for index, layer in enumerate(layers) if layer.kind == "lstm")
    for index, layer in enumerate(layers):
        if shape.skip and index == len(layers) - 1:
            x = tf.concat([x, scored_steps(inputs)], 1)
        if layer.kind == "lstm":
            x = _lstm(x, next(arrays), next(arrays))
        elif layer.kind == "dense":
            x = _ACTIVATIONS[layer.option](tf.nn.bias_add(x @ next(arrays), next(arrays)))
        else:
            rate = float(layer.option)
            noise = tf.random.stateless_uniform(
                tf.shape(x), [seed, tf.constant(index, tf.int64)], alg="philox"
            )
            x *= tf.cast(noise >= rate, tf.float32) / (1 - rate)
        if index == last_lstm:
            x = scored_steps(x)
    return tf.reshape(x, [scored, -1, shape.outputs])


@tf.custom_gradient
def _lstm(x: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
    """TensorFlow's fused kernel forwards. Its gradient kernel multiplies by the whole weight matrix twice at
    every step; here only the recurrence is in the loop, and the rest is two large products."""
    window, width, units = x.shape[0], x.shape[2], bias.shape[0] // 4
    zeros, no_peephole = tf.zeros([tf.shape(x)[1], units]), tf.zeros([units])
    input_gate, cells, forget_gate, output_gate, candidate, squashed, hidden = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(window, tf.int64),
        x=x,
        cs_prev=zeros,
        h_prev=zeros,
        w=kernel,
        b=bias,
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        forget_bias=0.0,
        cell_clip=-1.0,
    )

    def earlier(steps: Tensor) -> Tensor:
        return tf.concat([zeros[None], tf.slice(steps, [0, 0, 0], [window - 1, -1, -1])], 0)

    def backward(upstream: Tensor) -> list[Tensor]:
        added = input_gate * candidate
        slopes = [
            added - added * input_gate,
            input_gate - added * candidate,
            earlier(cells) * (forget_gate - forget_gate * forget_gate),
        ]
        slopes = tf.concat([*slopes, hidden - hidden * output_gate], 2)
        direct, recurrent = tf.split(tf.transpose(kernel), [width, units], 1)
        steps = zip(
            *map(tf.unstack, (upstream, output_gate - hidden * squashed, slopes, forget_gate)), strict=True
        )
        gates: list[Tensor] = []
        carried = zeros
        for by_hidden, through, slope, retained in reversed(list(steps)):
            if gates:
                by_hidden += tf.matmul(gates[-1], recurrent)
            by_cell = carried + by_hidden * through
            gates.append(tf.concat([by_cell, by_cell, by_cell, by_hidden], 1) * slope)
            carried = by_cell * retained
        by_gate = tf.concat(gates[::-1], 0)
        read = tf.reshape(tf.concat([x, earlier(hidden)], 2), [-1, width + units])
        by_input = tf.reshape(tf.matmul(by_gate, direct), [window, -1, width])
        return [by_input, tf.matmul(read, by_gate, transpose_a=True), tf.reduce_sum(by_gate, 0)]

    return hidden, backward


def loss_and_gradient(
    shape: Architecture,
    objective: Objective,
    weights: Tensor,
    x: Tensor,
    y: Tensor,
    decay: Tensor,
    seed: Tensor,
) -> tuple[Tensor, Tensor]:
    """The first output's mean squared error, and the objective's gradient.

    `y` is [scored, batch, labels], where NaN is no label.
    """
    parts = _unflatten(shape, weights)
    outputs, means = _forward(shape, parts, x, y.shape[0], seed), len(objective.means)
    labelled = tf.math.is_finite(y)
    y, share = tf.where(labelled, y, 0.0), tf.cast(labelled, tf.float32)
    share /= tf.maximum(tf.reduce_sum(share[:, :, 0]), 1)
    squared = tf.square(y[:, :, :means] - outputs[:, :, :means])
    errors = share[:, :, :means] * squared
    total = tf.reduce_sum(errors * objective.means)
    if objective.variances:
        logs = outputs[:, :, means:]
        if y.shape[2] > means:
            squared, share = y[:, :, means:], share[:, :, means:]
        total += tf.reduce_sum(
            share * objective.variances * (logs + tf.stop_gradient(squared) * tf.exp(-logs))
        )
    if objective.penalised:
        total += decay * _penalty(parts)
    gradient = tf.gradients(total, weights)[0]
    return tf.reduce_sum(errors[:, :, 0]), tf.clip_by_norm(gradient, 1) if objective.clipped else gradient


def _penalty(parts: list[Tensor]) -> Tensor:
    """The length of each input's row of weights, which switches idle inputs off (a group lasso).

    The output layer is pulled towards unit length, not zero: were both ends of the network to reach zero,
    no gradient could pass, and a signal that began later would never be found.
    """
    rows = tf.add_n([tf.reduce_sum(_lengths(kernel, 1)) for kernel in parts[:-2:2]])
    return rows + 0.05 * tf.nn.l2_loss(parts[1]) + 0.5 * tf.nn.l2_loss(_lengths(parts[-2], 0) - 1)


def _lengths(kernel: Tensor, axis: int) -> Tensor:
    return tf.sqrt(tf.reduce_sum(tf.square(kernel), axis) + 1e-4)


def train(
    shape: Architecture,
    objective: Objective,
    state: Tensor,
    inputs: Tensor,
    windows: Tensor,
    labels: Tensor,
    rates: Tensor,
    seed: Tensor,
    decay: Tensor,
) -> tuple[Tensor, Tensor]:
    """Take an AdamW step per batch. Returns the new state and the mean loss.

    `state` has the rows: weights, Adam's two moments, the weights' running average. `windows`
    [steps, window, batch] are rows of `inputs`. `rates` [steps, 3] are the step size, the share by which
    the weights shrink, and the averaging rate. `decay` is the strength of the penalty.
    """

    def step(
        index: Tensor, weights: Tensor, first: Tensor, second: Tensor, average: Tensor, total: Tensor
    ) -> Any:
        x, y = tf.gather(inputs, tf.gather(windows, index)), tf.gather(labels, index)
        own_seed = seed + tf.cast(index, tf.int64)
        loss, gradient = loss_and_gradient(shape, objective, weights, x, y, decay, own_seed)
        size, shrinkage, averaging = tf.unstack(tf.gather(rates, index))
        first += 0.1 * (gradient - first)
        second += 0.001 * (tf.square(gradient) - second)
        weights -= size * first / (tf.sqrt(second) + 1e-7) + shrinkage * weights
        return index + 1, weights, first, second, average + averaging * (weights - average), total + loss

    steps, inputs = tf.shape(windows)[0], tf.cast(inputs, tf.float32)
    _, *rows, total = tf.while_loop(lambda index, *_: index < steps, step, (0, *tf.unstack(state), 0.0))
    return tf.stack(rows), total / tf.cast(steps, tf.float32)
