import numpy as np
import pandas as pd
import pytest

from lstm_signals import Settings, run_backtest, walk_forward
from lstm_signals.forecasting import engine, history
from lstm_signals.forecasting.engine import WalkForward
from lstm_signals.forecasting.features import Recent
from lstm_signals.forecasting.history import Bars
from lstm_signals.forecasting.table import forecast_pool, to_arrays
from lstm_signals.trading import rule
from lstm_signals.workers import open_workers
from tests.forecasters import OWN
from tests.series import predictable_bars, random_bars, scrambled_after

BARS = predictable_bars(400).assign(x=np.random.default_rng(5).normal(size=400))
TUTORIAL = {"target": "level", "scaler": "minmax", "epochs": 2, "networks": 1, "temper": False}
CHOICES = {
    "default": {},
    "rolling": {"train_window": 60, "refit": 17},
    "weekly refits": {"refit": "week", "networks": 1},
    "horizon": {"horizon": 5},
    "input": {"inputs": ["x"]},
    "holdout": {"holdout": "2015-08-03"},
    "levels": TUTORIAL | {"refit": 100, "horizon": 3, "validation_fraction": 0.2},
    **{name: {"forecaster": model, "refit": 100} for name, model in OWN.items()},
}


def assert_forecasts_ignore_the_future(bars, rows, **settings):
    whole = walk_forward(bars, cache=False, **settings)
    for row in rows:
        assert whole.iloc[row].notna().all()
        for other in (bars[: row + 1], scrambled_after(bars, row)):
            rerun = walk_forward(other, cache=False, **settings)
            # Keras may round a window differently in a batch of another size.
            close = {"rtol": 1e-6, "atol": 1e-8} if settings.get("forecaster") is OWN["keras"] else {}
            pd.testing.assert_frame_equal(rerun[: row + 1], whole[: row + 1], check_exact=not close, **close)


def assert_trades_ignore_the_future(bars, row):
    whole, date = run_backtest(bars).run.ledgers, bars.index[row]
    for other in (bars[: row + 1], *(scrambled_after(bars, row, seed) for seed in (1, 2))):
        for name, ledger in run_backtest(other).run.ledgers.items():
            for part in ("orders", "fills"):
                before, after = (getattr(some, part) for some in (whole[name], ledger))
                pd.testing.assert_frame_equal(after[after.date <= date], before[before.date <= date])


@pytest.mark.parametrize("choice", CHOICES)
def test_later_bars_change_no_forecast(choice):
    rng = np.random.default_rng(list(CHOICES).index(choice))
    first_of_month = BARS.index.get_loc("2015-12-01")
    assert_forecasts_ignore_the_future(BARS, [first_of_month, rng.integers(160, 399)], **CHOICES[choice])


def test_later_bars_change_no_trade():
    assert len(run_backtest(BARS).run.ledgers["lstm"].fills) > 30
    assert_trades_ignore_the_future(BARS, 333)


def test_an_input_from_the_next_bar_is_caught(monkeypatch):
    honest = Recent.__call__

    def leaky(self, new):
        return honest(self, new._replace(moves=new.moves._replace(gap=np.append(new.moves.gap[1:], 0))))

    monkeypatch.setattr(Recent, "__call__", leaky)
    with pytest.raises(AssertionError, match="values are different"):
        assert_forecasts_ignore_the_future(BARS, [250])


def test_a_training_label_from_after_the_refit_is_caught(monkeypatch):
    honest = history.History.count_before
    monkeypatch.setattr(history.History, "count_before", lambda self, time: honest(self, time + 2 * 86_400))
    with pytest.raises(AssertionError, match="values are different"):
        assert_forecasts_ignore_the_future(BARS, [BARS.index.get_loc("2015-12-01")])


def test_a_trade_on_the_next_forecast_is_caught(monkeypatch):
    def leaky(expected, volatility, settings, holding, cost):
        return rule.rule_weights(expected.shift(-1), volatility, settings, holding.shift(-1), cost)

    monkeypatch.setattr("lstm_signals.trading.accounts.rule_weights", leaky)
    orders = run_backtest(BARS).run.ledgers["lstm"].orders
    with pytest.raises(AssertionError):
        assert_trades_ignore_the_future(BARS, BARS.index.get_loc(orders.date.iloc[-5]))


@pytest.mark.parametrize("choice", ["default", "horizon", "input", "levels", "scikit-learn", "class"])
def test_how_bars_are_handed_over_makes_no_difference(choice):
    settings, model = Settings(cache=False, **CHOICES[choice] | {"forecaster": ()}), OWN.get(choice)
    times, values = to_arrays(BARS, settings)
    edges = np.unique(np.random.default_rng(0).integers(1, len(BARS), 90))
    stream, pieces = (
        WalkForward(settings, [""], model),
        zip(np.split(times, edges), np.split(values, edges), strict=True),
    )
    lines = np.concatenate([stream.extend({"": Bars(*piece)})[""].lines for piece in pieces])
    np.testing.assert_array_equal(lines, walk_forward(BARS, settings, forecaster=model))


def test_the_interval_is_read_from_the_first_bars_alone():
    daily, hourly = random_bars(200), random_bars(900, freq="h", start="2015-10-12")
    pd.testing.assert_frame_equal(
        walk_forward(pd.concat([daily, hourly]))[:200], walk_forward(daily), check_freq=False
    )


def test_a_pool_that_is_prepared_on_workers_and_combined_in_parts_gives_the_same_bits(monkeypatch):
    pool = {"A": BARS, "B": random_bars(300, 1, start="2015-03-02")}
    whole = forecast_pool(pool, settings := Settings(refit=200))
    monkeypatch.setattr(engine, "FEWEST_TO_SHARE", 0)
    monkeypatch.setattr(engine, "MOST_COMBINED", 101)
    monkeypatch.setattr(engine, "MOST_WINDOWS", 37)
    with open_workers(Settings(workers=2), 2) as workers:
        for name, found in forecast_pool(pool, settings, workers=workers).items():
            pd.testing.assert_frame_equal(found.lines, whole[name].lines, check_exact=True)
