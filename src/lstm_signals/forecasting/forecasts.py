"""What a walk-forward run leaves behind."""

from dataclasses import dataclass

import pandas as pd

from ..settings import Settings

LINES = (
    *("forecast", "expected_return", "raw_return", "trust", "volatility", "lower", "upper", "prob_up"),
    *("open_return", "holding_return"),
)
HOLDING_BARS = 5
"""`holding_return` runs from the next open to the open this many bars later, or the horizon's if more."""


@dataclass(frozen=True, kw_only=True)
class Forecasts:
    """Row t of each frame uses bars up to and including t, and describes the close `horizon` bars later.

    Attributes
    ----------
    lines
        The indicator's lines, indexed like the bars, NaN before the first forecast.
    no_network
        What the same system says without the LSTM: `expected_return` (the drift), `volatility`,
        `open_return` and `holding_return`.
    members
        The untempered log return of each network that is refitted on these bars.
    refits
        A row per refit, indexed by the first bar that it served: `train_loss` on its batches, and
        `test_loss`, the same loss on the bars that it went on to forecast (NaN until one has closed).
    settings
        Those in force: the defaults that follow the interval are filled in, and a train fraction is a date.
    vintages
        The year of the pretrained vintage that served each bar, NaN where none did.
    importance
        With extra inputs, a row for each: the `gain`, as the share of out-of-sample squared error that it
        saves the untempered forecast; its `t` statistic; and whether it `matters` by more than luck.
    epochs
        For networks trained by epochs, the last refit's `train_loss` and `validation_loss` after each.
    spans
        For a single fit: `span` (train, validation or test, by where the forecast close lies) and the
        networks' untempered `forecast` of the close. Only the test rows are out of sample.
    paths
        For recursive forecasts, the closes 1 to `horizon` bars ahead: a row for the first bar with a
        forecast and one for the last.
    """

    lines: pd.DataFrame
    no_network: pd.DataFrame
    members: pd.DataFrame
    refits: pd.DataFrame
    settings: Settings
    vintages: pd.Series | None = None
    importance: pd.DataFrame | None = None
    epochs: pd.DataFrame | None = None
    spans: pd.DataFrame | None = None
    paths: pd.DataFrame | None = None
