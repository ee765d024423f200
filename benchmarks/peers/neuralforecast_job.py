"""NeuralForecast's walk-forward: neuralforecast_job.py RETURNS.csv FORECASTS.csv

RETURNS.csv has `y`, each bar's log return, and `refit`, true where a new fit makes its first forecast.
"""

import logging
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.models import LSTM
from torch.optim.lr_scheduler import StepLR

logging.disable(logging.INFO)
rows = pd.read_csv(sys.argv[1])
series = pd.DataFrame({"unique_id": "series", "ds": rows.index, "y": rows.y})
quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
model = LSTM(
    h=1,
    input_size=60,
    encoder_n_layers=1,
    encoder_hidden_size=32,
    decoder_hidden_size=32,
    max_steps=100,
    windows_batch_size=128,
    # Its default, a constant rate, with the period as the integer that PyTorch requires.
    lr_scheduler=StepLR,
    lr_scheduler_kwargs={"step_size": 10**8},
    **quiet,
)
# `refit=N` counts bars, and months differ in length. So each month is a call, which carries on training.
engine, months = NeuralForecast(models=[model], freq=1), []
for first, end in pairwise([*np.flatnonzero(rows.refit), len(rows)]):
    months.append(engine.cross_validation(series[:end], n_windows=int(end - first), step_size=1))
pd.concat(months)[["ds", "LSTM"]].to_csv(sys.argv[2], index=False)
