"""The fused networks against stock Keras layers, written out here as the recipes publish them."""

import errno
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras.layers import LSTM, Dense, Dropout

from lstm_signals import InputError, Settings, run_backtest, walk_forward
from lstm_signals.forecasting.models.lstm import graph, process
from lstm_signals.forecasting.models.lstm.inference import Networks
from lstm_signals.forecasting.models.lstm.layers import Architecture, Objective
from tests.series import predictable_bars, random_bars


def stack(depth, rate):
    return [
        layer for n in range(depth) for layer in (LSTM(50, return_sequences=n < depth - 1), Dropout(rate))
    ]


RECIPES = {
    "stacked-2x50": lambda rate: [LSTM(50, return_sequences=True), LSTM(50), Dense(25)],
    "deep-4x50": lambda rate: stack(4, rate),
    "wide-256": lambda rate: [LSTM(256)],
    "dropout-3x50": lambda rate: stack(3, rate),
    "short-64": lambda rate: [LSTM(64), Dense(32, "relu"), Dense(32, "relu")],
}
WINDOWS = {"stacked-2x50": 60, "deep-4x50": 60, "wide-256": 10, "dropout-3x50": 15, "short-64": 3}


def published(preset, rate=0.2):
    return keras.Sequential([keras.Input((WINDOWS[preset], 1)), *RECIPES[preset](rate), Dense(1)])


def ours(preset):
    settings = Settings(preset=preset)
    return Architecture(settings.layers, settings.window, 1, 1)


@pytest.mark.parametrize("preset", RECIPES)
def test_a_preset_has_the_layers_and_weights_of_its_recipe(preset):
    model, shape = published(preset), ours(preset)
    assert [layer.kind for layer in shape.layers()] == [
        type(layer).__name__.lower() for layer in model.layers
    ]
    assert (sum(shape.sizes), shape.window) == (model.count_params(), WINDOWS[preset])
    assert preset != "dropout-3x50" or sum(shape.sizes) == 50_851


@pytest.mark.parametrize("preset", RECIPES)
def test_one_training_step_matches_keras(preset):
    model, shape, rng = published(preset, rate=0), ours(preset), np.random.default_rng(0)
    shape = shape._replace(specs=tuple(spec for spec in shape.specs if "dropout" not in spec))
    series = rng.random((shape.window + 8, 1), np.float32)
    rows = np.arange(shape.window)[:, None] + np.arange(8)
    state = process.first_state(shape.first_weights(rng)[None])
    model.set_weights(shape.to_keras(before := state["states"][0, 0]))

    model.compile(keras.optimizers.Adam(0.001), "mse")
    keras_loss = model.train_on_batch(series[rows.T], series[shape.window :])
    batches = {
        "inputs": series,
        "windows": rows[None, None].astype(np.int32),
        "labels": series[shape.window :].T[None, None, :, :, None],
    }
    state, loss = process.train(shape, Objective(), state, batches, rng, learning_rate=0.001, average_over=1)

    assert loss == pytest.approx(keras_loss, rel=1e-5)
    after = shape.from_keras(model.get_weights())
    assert np.abs(after - before).max() > 9e-4
    np.testing.assert_allclose(state["states"][0, 3], after, atol=5e-6)


def test_outputs_and_gradients_at_every_scored_step_match_keras():
    shape, rng = Architecture(("lstm:8", "lstm:5", "dense:4:tanh"), 7, 3, 1), np.random.default_rng(0)
    layers = LSTM(8, return_sequences=True), LSTM(5, return_sequences=True), Dense(4, "tanh"), Dense(1)
    model = keras.Sequential([keras.Input((7, 3)), *layers])
    model.set_weights([rng.normal(0, 0.5, array.shape) for array in model.get_weights()])
    x, y = rng.normal(size=(6, 7, 3)).astype("f"), rng.normal(size=(6, 4)).astype("f")
    with tf.GradientTape() as tape:
        expected = model(x)[:, -4:, 0]
        loss = tf.reduce_mean((expected - y) ** 2)
    gradient = shape.from_keras([part.numpy() for part in tape.gradient(loss, model.trainable_weights)])

    weights, steps = tf.constant(shape.from_keras(model.get_weights())), tf.constant(x.swapaxes(0, 1))
    np.testing.assert_allclose(Networks(shape, weights.numpy()[None])(x)[:, 0, 0], expected[:, -1], atol=1e-6)
    fused = tf.function(
        lambda w: graph.loss_and_gradient(shape, Objective(), w, steps, tf.constant(y.T[..., None]), 0, 0),
        autograph=False,
    )
    assert fused(weights)[0].numpy() == pytest.approx(loss.numpy(), rel=1e-5)
    np.testing.assert_allclose(fused(weights)[1], gradient, atol=1e-6)


BARS = random_bars(260)
RECIPE = {"preset": "dropout-3x50", "epochs": 2}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return folder, walk_forward(BARS, save_model=folder, **RECIPE)


def test_saved_files_forecast_in_plain_keras_and_feed_back_over_a_horizon(saved):
    folder, table = saved
    manifest = json.loads((folder / "model.json").read_text())
    model = keras.saving.load_model(folder / "network_1.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in model.layers)
    (offset,), (unit,), closes = manifest["offset"], manifest["unit"], BARS.close.tolist()
    for _ in range(3):
        window = (np.array(closes[-manifest["settings"]["window"] :]) - offset) / unit
        closes.append(model(window[None, :, None]).numpy().item() * unit + offset)
    assert table.forecast.iloc[-1] == pytest.approx(closes[-3], rel=1e-6)
    assert walk_forward(BARS, horizon=3, **RECIPE).forecast.iloc[-1] == pytest.approx(closes[-1], rel=1e-6)
    training = BARS.close[: int(0.6 * len(BARS))]
    assert (offset, unit) == pytest.approx((training.mean(), training.std(ddof=0)), rel=1e-5)


def test_a_saved_model_forecasts_without_training_and_only_on_new_bars(saved, fits):
    folder, table = saved
    result = run_backtest(BARS, model=folder)
    pd.testing.assert_frame_equal(result.run.forecasts.lines, table)
    assert (len(fits), result.forecast_scores.n["lstm"]) == (0, 52)
    for bars, changes in (
        (BARS, {"test_start": "2015-08-03"}),
        (BARS[:200], {}),
        (BARS, {"holdout": "2015-08-03"}),
    ):
        with pytest.raises(InputError, match="trained on the bars before"):
            run_backtest(bars, model=folder, **changes)
    with pytest.raises(InputError, match="needs window 15"):
        walk_forward(BARS, model=folder, window=3)


def test_a_saved_ensemble_keeps_the_trust_it_had_earned(tmp_path):
    bars = predictable_bars()
    table = walk_forward(bars, save_model=tmp_path)
    loaded = walk_forward(bars, model=tmp_path)
    assert loaded.dropna().index[0] == pd.Timestamp("2017-08-31")
    assert table.trust.iloc[-1] > 0.5
    np.testing.assert_allclose(loaded.expected_return[-5:], table.expected_return[-5:], rtol=0.02, atol=1e-4)


def test_a_changed_or_foreign_file_is_refused(saved, tmp_path):
    (tmp_path / "network_1.keras").write_bytes(b"mine")
    with pytest.raises(InputError, match="not from save_model"):
        walk_forward(BARS, save_model=tmp_path)
    (tmp_path / "model.json").write_bytes((saved[0] / "model.json").read_bytes())
    with pytest.raises(InputError, match="has changed"):
        walk_forward(BARS, model=tmp_path)
    (tmp_path / "model.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="later release"):
        walk_forward(BARS, model=tmp_path)


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_save_that_fails_leaves_the_earlier_model_whole(saved, tmp_path, monkeypatch, method):
    folder, real = shutil.copytree(saved[0], tmp_path / "model"), getattr(Path, method)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def full_disk(path, argument):
        if path.name == "model.json" and path.parent.parent == folder:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, argument)

    monkeypatch.setattr(Path, method, full_disk)
    with pytest.raises(OSError, match="No space"):
        walk_forward(BARS, save_model=folder, networks=2, **RECIPE)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
