"""A small model of each kind that a user can bring."""

import numpy as np
from sklearn.linear_model import Ridge


def small_keras(input_shape):
    import keras

    model = keras.Sequential([keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    return model


class Autoregression:
    """Keeps what it learns on itself, and standardises by the batch, as careless code does."""

    features, window = ("return_0",), 2

    def __init__(self):
        self.slopes = []

    def fit(self, state, past):
        last = past.windows[:, -1, 0]
        self.slopes.append(last @ past.labels / (last @ last))

    def predict(self, state, windows):
        return np.mean(self.slopes) * windows[:, -1, 0] / (0.5 + np.abs(windows).mean())


OWN = {"scikit-learn": Ridge(100), "keras": small_keras, "class": Autoregression()}
