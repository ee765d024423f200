"""An equal share of each ticker while its signal is on, in PyBroker. Prints its warm seconds and orders."""

import json
import sys
import time

import pandas as pd
import pybroker

bars = pd.read_parquet(sys.argv[1])
symbols = bars["symbol"].unique().tolist()
pybroker.register_columns("signal")
pybroker.disable_logging()
pybroker.disable_progress_bar()


def decide(context):
    if context.signal[-1] and not context.long_pos():
        context.buy_shares = context.calc_target_shares(1 / len(symbols))
        context.buy_fill_price = pybroker.PriceType.OPEN
    elif not context.signal[-1] and context.long_pos():
        context.sell_all_shares()
        context.sell_fill_price = pybroker.PriceType.OPEN


def backtest(bars):
    fees = {"fee_mode": pybroker.FeeMode.ORDER_PERCENT, "fee_amount": 0.05}
    config = pybroker.StrategyConfig(initial_cash=100_000, enable_fractional_shares=True, **fees)
    strategy = pybroker.Strategy(bars, bars["date"].min(), bars["date"].max(), config)
    strategy.add_execution(decide, symbols)
    return strategy.backtest(calc_bootstrap=False)


backtest(bars[bars["date"] < bars["date"].min() + pd.Timedelta(days=200)])  # compiles its functions
began = time.process_time()
result = backtest(bars)
print(
    json.dumps([time.process_time() - began, len(result.orders), float(result.portfolio["equity"].iloc[-1])])
)
