"""A GRU in Keras, walk-forward beside the LSTM.

lstm-signals backtest --demo --forecaster models/gru.py:gru
"""

import keras


def gru(input_shape):
    """`input_shape` is (bars, features). The one output is the next return, in forecast volatilities."""
    model = keras.Sequential(
        [
            keras.Input(input_shape),
            keras.layers.GRU(8, kernel_regularizer=keras.regularizers.L1(0.002)),
            keras.layers.Dense(1, kernel_initializer="zeros"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "mse")
    return model
