"""Training speed on the same work: each preset against Keras `fit`, and the default against a PyTorch loop.

Both sides are warmed up first, so imports and tracing are left out.
"""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from planted import planted_bars

from lstm_signals import Settings
from lstm_signals.forecasting.models.base import Past, TrainingRows
from lstm_signals.forecasting.models.lstm import process, training
from lstm_signals.forecasting.models.lstm.layers import Architecture
from lstm_signals.forecasting.table import forecast
from lstm_signals.settings import PRESETS


def best_seconds(work, repeats=3):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def preset_seconds(name, windows):
    """One epoch of ours, and one of Keras."""
    from lstm_signals.forecasting.models.lstm.keras_files import keras, stock_model

    settings = Settings(preset=name, epochs=1, validation_fraction=0, patience=None)
    shape = Architecture(settings.layers, settings.window, 1, 1)
    series = np.random.default_rng(0).random((windows + settings.window, 1), np.float32)
    rows, rng = TrainingRows(series, series[1:, 0]), np.random.default_rng(0)
    past = Past(series=[rows], features=("close",), window=settings.window, new_bars=windows, rng=rng)
    state = process.first_state(shape.first_weights(rng)[None])
    ours = best_seconds(lambda: training.refit(settings, shape, state, past))

    model = stock_model(shape)
    model.compile(keras.optimizers.Adam(settings.learning_rate), "mse")
    x = series[np.arange(windows)[:, None] + np.arange(settings.window)]
    y = series[settings.window :]
    ends = []  # within one fit, so that its set-up is not charged to each epoch
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(x, y, settings.batch_size, epochs=4, shuffle=settings.shuffle, verbose=0, callbacks=[clock])
    return ours, np.diff(ends).min()


def presets(options):
    ratios = []
    for name, preset in PRESETS.items():
        ours, keras = preset_seconds(name, 100 * preset["batch_size"])
        ratios.append(keras / ours)
        print(
            f"| {name} | {10 * ours:.2f} ms a step | Keras {10 * keras:.2f} ms | {keras / ours:.1f}x |",
            flush=True,
        )
    print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}x (target 2.5), least {min(ratios):.1f}x")


def torch(options):
    """The refits of a 4,000-bar walk-forward, batch sampling and the trips to the worker included."""
    refit, train, spent, steps = training.refit, process.train, [], []

    def timed(*arguments):
        start = time.perf_counter()
        state = refit(*arguments)
        spent.append(time.perf_counter() - start)
        return state

    def counted(shape, objective, state, batches, *arguments, **keywords):
        steps.append(batches["windows"].shape[1])
        work.update(inputs=shape.inputs, window=shape.window, scored=batches["labels"].shape[2])
        return train(shape, objective, state, batches, *arguments, **keywords)

    training.refit, process.train, settings, runs = timed, counted, Settings(cache=False), []
    work = {"networks": settings.networks, "batch": settings.batch_size, "units": int(settings.layers[0][5:])}
    for _ in range(4):
        spent.clear(), steps.clear()
        forecast(planted_bars()[0], settings)
        runs.append(sum(spent))
    script = Path(__file__).with_name("peers") / "torch_loop.py"
    answer = subprocess.check_output([options.peers, script, json.dumps(work | {"steps": sum(steps)})])
    ours, theirs = min(runs[1:]), json.loads(answer)
    print(f"{sum(steps)} steps of {work}\nOurs {ours:.2f} s. PyTorch by threads: {theirs}")
    print(f"{min(theirs.values()) / ours:.1f}x (target 2)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", choices=["keras", "torch"])
    parser.add_argument("--peers", help="the Python of an environment with benchmarks/peers/requirements.txt")
    options = parser.parse_args()
    {"keras": presets, "torch": torch}[options.against](options)
