"""What the pretrained networks add, beside their targets. docs/pretraining.md has the results.

`stocks` and `ranking` read the corpus that the vintages were made from. `unlike` reads funds and coins, and
`later` any folder of prices that the vintages have never seen.
"""

import argparse
import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
from planted import planted_bars

from lstm_signals import InputError, Settings, features, load_prices
from lstm_signals.evaluation.ranking import rank_correlations
from lstm_signals.forecasting.models.pretrained.corpus import is_left_out, most_traded, survey
from lstm_signals.forecasting.models.pretrained.vintages import vintages_for
from lstm_signals.forecasting.table import forecast, forecast_pool
from lstm_signals.workers import open_workers

PERIODS = {
    "From 2005": ("2005", None),
    "2005 to 2011": ("2005", "2011"),
    "2012 to 2017": ("2012", "2017"),
    "From 2018": ("2018", None),
}
FUNDS_AND_COINS = ("SPY", "QQQ", "GLD", "TLT", "BTC-USD", "ETH-USD")
READING = Settings(stock_splits="none")


class Rival:
    """Reads every feature, and is refitted on a sample of the pool. It is scored at full trust."""

    window, batched = 1, True

    def __init__(self, regressor):
        self.regressor, self.features = regressor, list(features(planted_bars(count=30)[0]))

    def fit(self, state, past):
        windows, labels = past.sample(300_000)
        return self.regressor.fit(windows[:, 0], labels)

    def predict(self, state, windows):
        return state.predict(windows[:, 0])


def rival(name):
    if name == "ridge":
        from sklearn.linear_model import Ridge

        return Rival(Ridge(10_000))
    from lightgbm import LGBMRegressor

    return Rival(
        LGBMRegressor(n_estimators=100, learning_rate=0.03, min_child_samples=2000, max_bin=31, verbose=-1)
    )


def top_500(folder):
    """Each stock's days among the 500 most traded."""
    files = sorted(folder.glob("*.csv"))
    with open_workers(READING, len(files)) as workers:
        listings, _ = survey(files, READING, workers, lambda done, total: None)
    return {
        name: pd.DatetimeIndex(times.astype("datetime64[s]"))
        for name, times in most_traded(listings, 500).items()
    }


def loaded(folder, names):
    for name in names:
        with contextlib.suppress(InputError):
            yield name, load_prices(csv=folder / f"{name}.csv", settings=READING)


def losses(bars, settings, found=None):
    """Each bar's squared errors, and its QLIKE less that of no_network."""
    found, actual = found or forecast(bars, settings), np.log(bars.close).diff().shift(-1)
    ours, plain = (
        np.log(one.volatility**2) + (actual / one.volatility) ** 2 for one in (found.lines, found.no_network)
    )
    columns = {
        "model": (actual - found.lines.expected_return) ** 2,
        "naive": actual**2,
        "qlike": ours - plain,
    }
    return pd.DataFrame(columns).dropna()


def show_losses(label, tables, first=None, last=None):
    means = pd.DataFrame([some.mean() for table in tables if len(some := table.loc[first:last]) >= 250])
    rmse = np.sqrt(means.model / means.naive)
    print(
        f"| {label} | {len(means)} | RMSE {rmse.median():.4f}, below 1 on {(rmse < 1).mean():.0%} "
        f"| QLIKE {means.qlike.median():+.4f}, better on {(means.qlike < 0).mean():.0%} |",
        flush=True,
    )


def show_ranking(label, found, pool, wanted, periods):
    def panel(column):
        return pd.DataFrame({name: column(name).reindex(wanted[name]) for name in pool})

    for line, start in (("expected_return", "close"), ("open_return", "open")):
        prices = {
            name: bars.close if start == "close" else bars.open.shift(-1) for name, bars in pool.items()
        }
        actual = panel(lambda name, prices=prices: pool[name].close.shift(-1) / prices[name])
        daily = rank_correlations(panel(lambda name, line=line: found[name].lines[line]), actual)
        spans = {period: daily.loc[first:last] for period, (first, last) in periods.items()}
        cells = (
            f"{period} {one.mean():.4f} (t = {one.mean() / one.sem():.1f})" for period, one in spans.items()
        )
        print(f"| {label}, from the {start} |", " | ".join(cells), "|", flush=True)


def stocks(options, settings):
    """Targets: RMSE 0.9975 and QLIKE -0.035, each better on 90%."""
    days, share = top_500(options.folder), vintages_for(settings).design.leave_out
    names = sorted((name for name in days if is_left_out(name, share)), key=lambda name: -len(days[name]))
    tables = [losses(bars, settings) for _, bars in loaded(options.folder, names[:100])]
    for period, ends in PERIODS.items():
        show_losses(period, tables, *ends)
    show_losses("The confirming half", tables[1::2], "2005")


def ranking(options, settings):
    """Targets: 0.043, and 0.035 from the open."""
    days = top_500(options.folder)
    pool = {
        name: bars[: days[name][-1] + pd.Timedelta(days=45)] for name, bars in loaded(options.folder, days)
    }
    for name in options.models:
        model = None if name == "lstm" else rival(name)
        found = forecast_pool(
            pool, settings.replace(refit=504, temper=False) if model else settings, forecaster=model
        )
        show_ranking(name, found, pool, days, PERIODS)


def unlike(options, settings):
    """Targets: RMSE 1.0005 and QLIKE +0.005."""
    show_losses(
        "Funds and coins", [losses(b, settings) for _, b in loaded(options.folder, FUNDS_AND_COINS)], "2005"
    )
    show_losses("Noise", [losses(planted_bars(seed=seed)[0], settings) for seed in range(100, 120)])


def later(options, settings):
    pool = dict(loaded(options.folder, [file.stem for file in sorted(options.folder.glob("*.csv"))]))
    found = forecast_pool(pool, settings)
    days = {name: bars.index for name, bars in pool.items()}
    show_losses(
        "Later years", [losses(bars, settings, found[name]) for name, bars in pool.items()], options.after
    )
    show_ranking("lstm", found, pool, days, {"Later years": (options.after, None)})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stocks, ranking, unlike, later)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["lstm", "lightgbm", "ridge"], help="for ranking")
    parser.add_argument("--after", default="2024-03-09", help="the first day scored by later")
    parser.add_argument("--pretrained", default="bundled")
    options = parser.parse_args()
    parts[options.part](options, Settings(pretrained=options.pretrained))
