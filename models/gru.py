"""A GRU in Keras, walk-forward beside the LSTM.

lstm-signals backtest --demo --forecaster models/gru.py:gru
"""

import keras


def gru(input_shape):
    """`input_shape` is (bars, features). The one output is the next return, in forecast volatilities."""
    # Without a strong penalty and small steps, a few hundred noisy bars would be learnt by heart.
    model = keras.Sequential(
        [
            keras.Input(input_shape),
            keras.layers.GRU(8, kernel_regularizer=keras.regularizers.L1(0.02)),
            keras.layers.Dense(1),
        ]
    )
    model.compile(keras.optimizers.Adam(0.002), "mse")
    return model
