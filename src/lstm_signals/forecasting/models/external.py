"""The user's own models: scikit-learn regressors, Keras models, and any other `Forecaster`."""

import contextlib
import copy
import os
import random
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, UserCodeError
from ...settings import Settings
from ...user_code import UserCode
from .base import Forecaster, Model, Past
from .lstm.training import steps_for

type ModelChoice = Any
"""A scikit-learn regressor, a function that builds a Keras model, a `Forecaster`, or FILE.py:NAME."""
KERAS_EFFORT = 6
"""Our networks learn from six bars of each window and a Keras model from one, so it takes more steps."""


def named(given: Mapping[str, ModelChoice] | None, settings: Settings) -> dict[str, ModelChoice]:
    """The models to set beside the LSTM: those `given`, and those that the settings name."""
    if not isinstance(given, Mapping | None):
        raise InputError("forecasters must be a mapping from names to models, such as {'ridge': Ridge()}.")
    pairs = [(str(name), _checked(choice)) for name, choice in (given or {}).items()]
    pairs += [(code.name, code) for code in map(_checked, settings.forecaster)]
    if len(models := dict(pairs)) < len(pairs):
        raise InputError("Two of the forecasters have the same name. Rename one.")
    return models


def only(given: ModelChoice, settings: Settings) -> ModelChoice:
    """The model to use in the LSTM's place, or None."""
    choices = settings.forecaster if given is None else [given]
    if len(choices) > 1:
        raise InputError(f"--forecaster names {len(choices)} models, and only a backtest takes several.")
    return _checked(choices[0]) if choices else None


class External(Model):
    """Its states are never cached, since nothing tells whether the code behind them has changed."""

    def __init__(self, settings: Settings, inputs: tuple[str, ...], choice: ModelChoice) -> None:
        super().__init__(settings, inputs)
        choice = _checked(choice)
        self._errors = choice.errors if isinstance(choice, UserCode) else contextlib.nullcontext
        with self._errors():
            own = _load(choice) if isinstance(choice, UserCode) else choice
            self._forecaster = _adapt(own, settings)
        self.features = tuple(getattr(own, "features", None) or self.features)
        self.window = getattr(self._forecaster, "window", self.window)
        if not (
            isinstance(self.window, int)
            and 1 <= self.window <= (settings.warm_up or 1) - settings.horizon - 2
        ):
            raise InputError(
                f"The forecaster's window is {self.window!r}; it must fit well within --warm-up."
            )

    def fit(self, state: Any, past: Past) -> Any:
        if not any(np.isfinite(series.labels[self.window - 1 :]).any() for series in past.series):
            return state  # a price that has never moved teaches nothing
        with self._errors():
            # A copy, so that nothing that one run keeps on the object can reach the earlier bars of the next.
            forecaster, own = state or (copy.deepcopy(self._forecaster), None)
            return forecaster, forecaster.fit(own, past)

    def predict(self, state: Any, windows: np.ndarray) -> np.ndarray:
        outputs = np.zeros((len(windows), 1, 2))
        # A later window holds the outcome of an earlier one, so a model that might mix them gets each alone.
        size = len(windows) if getattr(self._forecaster, "batched", False) else 1
        for start in range(0, len(windows) if state else 0, size):
            with self._errors():
                answer = np.asarray(state[0].predict(state[1], windows[start : start + size]), float)
            if answer.shape not in ((size,), (size, 1), (size, 2)) or not np.isfinite(answer).all():
                raise UserCodeError(
                    f"The forecaster gave an array of shape {answer.shape} for {size} windows. It must give "
                    "one finite number for each, or two."
                )
            outputs[start : start + size, 0, : answer.size // size] = answer.reshape(size, -1)
        return outputs.clip(-100, 100).round(7)


class _ScikitLearn:
    """Reads the last bar's features, which include the lags. Each refit fits a fresh clone."""

    window, batched = 1, True

    def __init__(self, regressor: Any) -> None:
        self._regressor = regressor

    def fit(self, state: Any, past: Past) -> Any:
        from sklearn.base import clone  # slow to import

        regressor, seed = clone(self._regressor), int(past.rng.integers(2**31))
        unseeded = [
            n for n, value in regressor.get_params().items() if n.endswith("random_state") and value is None
        ]
        regressor.set_params(**dict.fromkeys(unseeded, seed))
        names = [re.sub(r"\W", "_", name) for name in past.features]  # or LightGBM would refuse them
        regressor.fit(
            pd.DataFrame(past.windows[:, -1].astype(float), columns=names), past.labels.astype(float)
        )
        return regressor, names

    def predict(self, state: Any, windows: np.ndarray) -> np.ndarray:
        regressor, names = state
        return regressor.predict(pd.DataFrame(windows[:, -1].astype(float), columns=names))


class _Keras:
    """One model, built at the first refit, that carries on from each to the next."""

    batched = True

    def __init__(self, build: Callable[[tuple[int, int]], Any], settings: Settings) -> None:
        self._build, self._settings = build, settings

    def fit(self, state: Any, past: Past) -> Any:
        settings, hosts = self._settings, random.getstate()
        steps = KERAS_EFFORT * steps_for(settings, past, first=state is None)
        try:
            model = self._first(past) if state is None else state
            for _ in range(steps):
                model.train_on_batch(*past.sample(settings.batch_size))
        finally:
            random.setstate(hosts)
        return model

    def predict(self, state: Any, windows: np.ndarray) -> np.ndarray:
        return state.predict_on_batch(windows)

    def _first(self, past: Past) -> Any:
        import keras  # which draws from `random` as it loads

        random.seed(self._settings.seed)  # Keras seeds its layers from it
        model = self._build((past.window, len(past.features)))
        if not isinstance(model, keras.Model):
            raise UserCodeError(
                f"The forecaster returned a {type(model).__name__}; it must build a Keras model."
            )
        if not model.compiled:
            model.compile("adam", "mse")
        return model


def _checked(choice: ModelChoice) -> ModelChoice:
    if isinstance(choice, str | os.PathLike):
        choice = UserCode.read(os.fspath(choice), "--forecaster")
        _checked(_load(choice))
    elif hasattr(choice, "train_on_batch"):
        raise InputError(
            "Give a function that builds the Keras model from an input shape, not a built model."
        )
    elif getattr(choice, "_estimator_type", None) == "classifier" or hasattr(choice, "predict_proba"):
        raise InputError("The forecaster is a classifier; it must be a regressor.")
    elif not (isinstance(choice, UserCode) or callable(choice) or _fits(choice)):
        raise InputError(
            f"The forecaster is a {type(choice).__name__}. It must be a scikit-learn regressor, a function "
            "that builds a Keras model from an input shape, or have the methods fit and predict."
        )
    return choice


def _load(code: UserCode) -> Any:
    if code.name is None or not hasattr(module := code.run(), code.name):
        problem = f"defines no {code.name}" if code.name else "is given without a name"
        raise InputError(f"{code.path.name} {problem}. Name the model, as in --forecaster FILE.py:NAME.")
    return getattr(module, code.name)


def _adapt(own: Any, settings: Settings) -> Forecaster:
    if not _fits(own):
        return _Keras(own, settings)
    own = own() if isinstance(own, type) else own
    return _ScikitLearn(own) if hasattr(own, "get_params") else own


def _fits(own: Any) -> bool:
    return hasattr(own, "fit") and hasattr(own, "predict")
