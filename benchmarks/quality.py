"""Forecast quality under default settings, beside its targets. docs/method.md has the results.

The defaults were chosen on every other file of DATA/universe (`--half choosing`); the rest confirm them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import rivals
from planted import planted_bars

from lstm_signals import Settings, load_prices, walk_forward
from lstm_signals.forecasting.table import forecast
from lstm_signals.trading.market import Market
from lstm_signals.trading.replay import replay
from lstm_signals.trading.rule import rule_weights
from lstm_signals.trading.simulation import run_account
from lstm_signals.trading.sizing import DRIFT, Band

HALVES = {"all": slice(None), "choosing": slice(0, None, 2), "confirming": slice(1, None, 2)}
SIGNAL_TARGETS = {"linear": 0.9, "nonlinear": 0.75, "extra input": 0.85, "reversal": 0.5, "product": 0.75}


def show(what, measured, target, met):
    print(f"| {what} | {measured} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def outcomes(bars, **settings):
    """Each forecast that has closed, with its outcome."""
    lines = forecast(bars, Settings(**settings)).lines
    ahead = bars.close.shift(-1)
    rises = (bars.close.diff() > 0)[1:]
    return lines.assign(
        actual=np.log(ahead / bars.close),
        inside=(lines.lower <= ahead) & (ahead <= lines.upper),
        up_rate=rises.expanding().mean(),
    ).dropna()


def rmse_ratio(rows):
    return np.sqrt(((rows.actual - rows.expected_return) ** 2).sum() / (rows.actual**2).sum())


def brier_gap(rows):
    return ((rows.prob_up - (rows.actual > 0)) ** 2 - (rows.up_rate - (rows.actual > 0)) ** 2).mean()


def account(bars, key="lstm", **settings):
    return run_account({"": bars}, {"": forecast(bars, Settings(**settings))}, False, key=key)


def traded(bars, ledger):
    """Sharpe ratio, drawdown and rejected orders, after default costs."""
    a_year = len(bars) / ((bars.index[-1] - bars.index[0]).days / 365.25)
    sharpe = ledger.returns.mean() / (ledger.returns.std() or 1) * np.sqrt(a_year)
    return sharpe, 1 - (ledger.equity / ledger.equity.cummax()).min(), sum(ledger.rejections.values())


def daily(series):
    rows = {name: outcomes(bars) for name, bars in series.items()}
    ratios = pd.Series({name: rmse_ratio(some) for name, some in rows.items()})
    met = ratios.median() <= 1.0003 and ratios.max() <= 1.003
    show(
        "RMSE over no-change, daily: median, worst",
        f"{ratios.median():.5f}, {ratios.max():.5f}",
        "1.0003, 1.003",
        met,
    )

    long = [some for some in rows.values() if len(some) >= 2000]
    cover = np.array([some.inside.mean() for some in long])
    met = cover.min() >= 0.885 and cover.max() <= 0.915
    show(
        "Closes inside the band, each long series",
        f"{cover.min():.1%} to {cover.max():.1%}",
        "88.5 to 91.5%",
        met,
    )
    thirds = np.array([some.inside.groupby(pd.qcut(some.volatility, 3)).mean() for some in long])
    met = thirds.min() >= 0.86 and thirds.max() <= 0.94
    show("The same, each third by volatility", f"{thirds.min():.1%} to {thirds.max():.1%}", "86 to 94%", met)
    worst = max(map(brier_gap, long))
    show("Brier score less the up-rate's, worst", f"{worst:+.5f}", "+0.001", worst <= 0.001)


def volatility(series):
    ours = {
        name: rivals.qlike(bars, forecast(bars, Settings()).lines.volatility.to_numpy() ** 2)
        for name, bars in series.items()
    }
    for label, rival, target in (("GJR-GARCH", rivals.gjr_garch, 0.95), ("HAR", rivals.har, 0.85)):
        lost = [name for name, bars in series.items() if ours[name] >= rivals.qlike(bars, rival(bars))]
        measured = f"{len(series) - len(lost)} of {len(series)}" + (
            f" (not {', '.join(lost)})" if lost else ""
        )
        show(
            f"Volatility better than {label}",
            measured,
            f"{target:.0%}",
            len(lost) <= (1 - target) * len(series),
        )


def trading(series):
    results = {}
    for name, bars in series.items():
        for key in ("lstm", "sma_cross", "ema_cross", "buy_and_hold"):
            results[name, key] = traded(bars, account(bars, key))
    sharpe, drawdown, rejected = (column.unstack() for _, column in pd.DataFrame(results).T.items())
    ours, sma, ema = sharpe[["lstm", "sma_cross", "ema_cross"]].median()
    show(
        "Median Sharpe: LSTM, SMA and EMA crossovers",
        f"{ours:.2f}, {sma:.2f}, {ema:.2f}",
        "highest",
        ours > max(sma, ema),
    )
    gap = (sharpe.lstm - sharpe.buy_and_hold).median()
    show("Median Sharpe less buy-and-hold's", f"{gap:+.3f}", "-0.05", gap >= -0.05)
    smaller = drawdown.lstm < drawdown.buy_and_hold
    show(
        "Drawdown smaller than buy-and-hold's",
        f"{smaller.sum()} of {len(smaller)}",
        "75%",
        smaller.mean() >= 0.75,
    )
    show("Rejected orders", f"{rejected.to_numpy().sum():.0f}", "0", not rejected.to_numpy().any())


def short(series, intraday):
    kinds = {
        "weekly": [load_prices(bars, interval="1wk") for bars in series.values()],
        "monthly": [load_prices(bars, interval="1mo") for bars in series.values()],
        "intraday": intraday,
        "one-year files": [bars[-back:][:252] for bars in series.values() for back in (252, 1000, 2000)],
    }
    brief = []
    for kind, many in kinds.items():
        rows = [outcomes(bars) for bars in many]
        brief += [some.inside for some in rows if len(some) < 2000]
        median = np.median([rmse_ratio(some) for some in rows])
        show(f"RMSE over no-change, {kind}: median", f"{median:.4f}", "1.005", median <= 1.005)
    cover = pd.concat(brief).mean()
    show(
        "Closes inside the band, short series pooled",
        f"{cover:.1%}",
        "88.5 to 91.5%",
        0.885 <= cover <= 0.915,
    )


def planted(seeds):
    for signal, target in SIGNAL_TARGETS.items():
        scores = []
        for seed in seeds:
            bars, means = planted_bars(signal, seed=seed)
            rows = outcomes(bars, inputs=list(bars.columns[5:])).assign(true=means)
            last, opens = rows[-1500:], rows.index[-1500]
            gains = [
                (last.actual**2 - (last.actual - last[c]) ** 2).mean() for c in ("expected_return", "true")
            ]
            ours = account(bars[:-1], inputs=list(bars.columns[5:]), test_start=last.index[1].date())
            market = Market({"": bars[:-1]}, Settings(), opens)
            cost = np.full(len(rows), market.costs.per_side(np.inf, 0, np.inf))
            weights = rule_weights(rows.true, rows.volatility, Settings(), None, cost)
            true = replay(market, market.panel([weights.reindex(market.dates, fill_value=0)]), Band(DRIFT))
            sharpes = [traded(bars, ledger)[0] for ledger in (ours, true)]
            scores.append((gains[0] / gains[1], *sharpes, brier_gap(last)))
        share, ours, true, brier = np.mean(scores, axis=0)
        show(f"Planted {signal}: share of the true gain", f"{share:.1%}", f"{target:.0%}", share >= target)
        show(f"Planted {signal}: share of the true Sharpe", f"{ours / true:.0%}", "70%", ours >= 0.7 * true)
        show(f"Planted {signal}: Brier less the up-rate's", f"{brier:+.4f}", "below 0", brier < 0)


def boosting(seeds):
    model, shares = f"{Path(__file__).parents[1]}/models/boosting.py:boosting", []
    for seed in seeds:
        bars, means = planted_bars("product", seed=seed)
        actual = np.log(bars.close).diff().shift(-1)[-1501:-1]
        found, true = (
            (actual**2 - (actual - one) ** 2).mean()
            for one in (walk_forward(bars, forecaster=model).expected_return, means)
        )
        shares.append(found / true)
    show(
        "Planted product, gradient boosting: share of the true gain",
        f"{np.mean(shares):.1%}",
        "60%",
        np.mean(shares) >= 0.6,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with universe/ and intraday/")
    parser.add_argument("--half", choices=HALVES, default="all")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110), help="of the planted series")
    parser.add_argument(
        "--only", nargs="+", default=["daily", "volatility", "trading", "short", "planted", "boosting"]
    )
    options = parser.parse_args()
    files = sorted(options.data.glob("universe/*.csv"))[HALVES[options.half]]
    series = {file.stem: load_prices(csv=file) for file in files}
    intraday = [load_prices(csv=file) for file in sorted(options.data.glob("intraday/*.csv"))]
    parts = {
        "daily": lambda: daily(series),
        "volatility": lambda: volatility(series),
        "trading": lambda: trading(series),
        "short": lambda: short(series, intraday),
        "planted": lambda: planted(options.seeds),
        "boosting": lambda: boosting(options.seeds),
    }
    for name in options.only:
        parts[name]()


if __name__ == "__main__":
    main()
