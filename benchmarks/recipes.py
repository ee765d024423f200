"""Each published recipe on its own data, beside no-change and the default model on the same test bars."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from lstm_signals import Settings, load_prices, walk_forward
from lstm_signals.forecasting.table import forecast

STACKED = {"AAPL": "1999-01-01", "MSFT": "1999-01-01", "META": "2012-05-19"}
DEEP = {"start": "2012-01-01", "end": "2019-04-30", "holdout": "2019-01-01"}
RUNS = [
    *(
        ("stacked-2x50", name, {"start": start, "end": "2022-08-12", "interval": interval})
        for name, start in STACKED.items()
        for interval in ("1d", "1wk", "1mo")
    ),
    ("stacked-2x50", "AAPL", {"start": "1999-01-01", "end": "2022-08-12", "epochs": 25, "batch_size": 5}),
    *(("deep-4x50", "TSLA_presplit", DEEP | {"seed": seed}) for seed in range(3)),
    ("wide-256", "AAPL", {}),
    ("dropout-3x50", "RNO.PA", {"start": "2010-01-04", "end": "2020-04-03"}),
    ("short-64", "MSFT", {"end": "2022-03-23"}),
    ("short-64", "MSFT", {"start": "2021-03-25", "end": "2022-03-23"}),
]


def scores(actual, forecasts):
    error = actual - forecasts
    mse, mae = (error**2).mean(), error.abs().mean()
    r2 = 1 - mse / actual.var(ddof=0)
    return {"rmse": mse**0.5, "half_mse": mse / 2, "mae": mae, "mae_%": 100 * mae / actual.mean(), "r2": r2}


def run(data, preset, name, changes):
    settings = Settings(preset=preset, csv=data / f"{name}.csv", **changes)
    bars = load_prices(settings=settings)
    recipe, actual = forecast(bars, settings), bars.close.shift(-1)[:-1]
    models = {
        "preset": recipe.lines.forecast,
        "no-change": bars.close,
        "default": walk_forward(bars).forecast,
    }
    test = actual[recipe.lines.forecast.notna()]
    table = pd.DataFrame({model: scores(test, some[test.index]) for model, some in models.items()}).T
    table["over no-change"] = table.rmse / table.rmse["no-change"]
    table["highest"] = [some[test.index].max() for some in models.values()]
    for span, rows in recipe.spans[:-1].groupby("span"):
        if span != "test":
            table.loc[f"preset, {span}"] = pd.Series(scores(actual[rows.index], rows.forecast))
    print(f"\n{preset} on {name} {changes}: {len(test)} test bars, {len(recipe.epochs)} epochs")
    print(
        table.to_string(float_format=lambda value: "" if np.isnan(value) else f"{value:.4f}", na_rep=""),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with the recipes' prices")
    parser.add_argument("--only", nargs="+", help="presets to run")
    options = parser.parse_args()
    for preset, name, changes in RUNS:
        if not options.only or preset in options.only:
            run(options.data, preset, name, changes)
