"""What the default rules make of real forecasts, after costs.

python benchmarks/portfolio.py stocks FOLDER    each day's 500 most traded stocks, by period
python benchmarks/portfolio.py noise            pools with nothing to find
python benchmarks/portfolio.py spread FOLDER    thin and much-traded stocks, with and without the spread
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from planted import planted_bars
from pretraining import PERIODS, loaded, top_500

from lstm_signals import Result, Settings
from lstm_signals.evaluation.performance import performance, sharpe
from lstm_signals.forecasting.table import forecast, forecast_pool
from lstm_signals.study import trade_forecasts
from lstm_signals.trading.liquidity import half_spreads
from lstm_signals.trading.simulation import run_account

ACCOUNTS = {
    "long-short": ("lstm", True),
    "long": ("lstm", False),
    "no network": ("no_network", False),
    "equal weight": ("equal_weight", False),
}


def under(forecasts, **changes):
    settings = next(iter(forecasts.values())).settings.replace(**changes)
    return {name: replace(one, settings=settings) for name, one in forecasts.items()}


def ledgers(pool, forecasts, **changes):
    for label, (key, short) in ACCOUNTS.items():
        yield label, run_account(pool, under(forecasts, allow_short=short, **changes), True, key=key)


def stocks(options):
    days = top_500(options.folder)
    pool = {n: bars[: days[n][-1] + pd.Timedelta(days=45)] for n, bars in loaded(options.folder, days)}
    found = forecast_pool(pool, Settings(pooled=True))
    found = {name: one for name, one in found.items() if one.lines["forecast"].count()}
    show_stocks({name: pool[name] for name in found}, found)


def show_stocks(pool, forecasts):
    """Targets: a long-short Sharpe ratio of 1.3, and a lead of 0.3 over equal weight."""
    rows = {}
    for label, ledger in ledgers(pool, forecasts, most_traded=500, test_start="2005-01-01"):
        returns = ledger.returns
        periods = {name: returns.loc[first:last] for name, (first, last) in PERIODS.items()}
        periods |= {"Odd years": returns[returns.index.year % 2 == 1]}
        periods |= {"Even years": returns[returns.index.year % 2 == 0]}
        rows[label] = {name: sharpe(some.to_numpy(), 252) for name, some in periods.items()}
        scores = performance(ledger, 252)
        rows[label] |= {name: scores[name] for name in ("cagr", "max_drawdown", "exposure", "turnover")}
    table = pd.DataFrame(rows)
    print(table.assign(lead=table["long"] - table["equal weight"]).round(3).to_string())


def noise(options):
    """Target: the portfolio's Sharpe ratio trails equal weight's by no more than 0.05."""
    for count, bars, repeats in ((6, 2000, 8), (30, 2000, 3)):
        gaps = []
        for first in range(1000, 1000 + count * repeats, count):
            pool = {f"S{seed}": planted_bars("none", bars, seed)[0] for seed in range(first, first + count)}
            found = forecast_pool(pool, Settings(pooled=True))
            ours, held = (run_account(pool, found, True, key=key).returns for key in ("lstm", "equal_weight"))
            gaps.append(sharpe(ours.to_numpy(), 252) - sharpe(held.to_numpy(), 252))
        print(
            f"{repeats} pools of {count}: lead over equal weight {np.mean(gaps):+.3f}, worst {min(gaps):+.3f}"
        )


def spread(options):
    """Thin stocks trade under $100,000 on a median day, and much-traded ones over $50 million."""
    names = [file.stem for file in sorted(options.folder.glob("*.csv"))][:: options.every]
    thin, much = [], []
    for name, bars in loaded(options.folder, [*names, *options.also]):
        money = (bars["close"] * bars["volume"]).median()
        if len(bars) >= 2500 and money > 5e7:
            much.append((half_spreads(bars) > 0).mean())
        elif len(bars) >= 2500 and money < 1e5:
            found = {name: forecast(bars, Settings())}
            paid = Result(trade_forecasts({name: bars}, {"lstm": found}))
            unpaid = performance(run_account({name: bars}, under(found, spread=False), False), 252)
            scores, spreads = paid.strategy_scores, paid.run.market.spreads
            row = {
                "name": name,
                "evident": (spreads > 0).mean(),
                "unpaid": unpaid["sharpe"],
                "sharpe": scores.at["lstm", "sharpe"],
                "no_network": scores.at["no_network", "sharpe"],
                "held": scores.at["buy_and_hold", "sharpe"],
                "return": scores.at["lstm", "total_return"],
                "held_return": scores.at["buy_and_hold", "total_return"],
                "skill": paid.verdict.skill,
                "lead": "beat buy-and-hold, by" in paid.verdict.text,
            }
            thin.append(row)
    table = pd.DataFrame(thin).set_index("name")
    print(table.round(2).to_string())
    leads = table[["unpaid", "sharpe", "no_network"]].sub(table["held"], axis=0)
    print(f"Median lead in Sharpe ratio over buy-and-hold: {leads.median().round(2).to_dict()}")
    print(f"Much traded: {len(much)}; {np.count_nonzero(much)} pay a spread, on {np.mean(much):.2%} of bars.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for function in (stocks, noise, spread):
        (own := commands.add_parser(function.__name__, help=function.__doc__)).set_defaults(run=function)
        if function is not noise:
            own.add_argument("folder", type=Path, help="the corpus of docs/pretraining.md")
    own.add_argument("--every", type=int, default=25, help="take one file in so many")
    own.add_argument("--also", nargs="*", default=["ASRV"])
    chosen = parser.parse_args()
    chosen.run(chosen)
