"""What the indicator reads, when it begins, and the classes that wrap it."""

import multiprocessing
import subprocess
import sys
import textwrap

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import (
    BarFeed,
    InputError,
    LSTMForecast,
    LSTMSignal,
    LSTMStrategy,
    Settings,
    load_prices,
    make_broker,
    run_backtest,
    walk_forward,
)
from lstm_signals.trading.feed import Precomputed
from tests.forecasters import OWN
from tests.series import predictable_bars, random_bars, scrambled_after
from tests.trading.feeds import Live, assert_same, feed, watch

BARS = predictable_bars(400)
SHORT = BARS[:160]
every_mode = pytest.mark.parametrize("mode", [{}, {"runonce": False}, {"exactbars": 1}], ids=str)


def test_our_feed_obeys_backtraders_date_range():
    data = BarFeed(dataname=BARS, fromdate=BARS.index[20], todate=BARS.index[199])
    assert_same(watch([data]), walk_forward(BARS[20:200]))


def test_our_feed_reads_yfinances_columns_and_refuses_parameters_that_it_would_drop():
    frame = SHORT.rename(columns=str.title).tz_localize("Asia/Tokyo")
    download = pd.concat({"ACME": frame.sort_index(axis=1)}, axis=1, names=["Ticker", "Price"]).swaplevel(
        axis=1
    )
    for given in (frame, download):
        assert_same(watch([BarFeed(dataname=given)]), walk_forward(SHORT))
    with pytest.raises(InputError, match="takes no close="):
        BarFeed(dataname=frame, close="Adj Close")


@pytest.mark.parametrize("columns", [["close"], ["open", "high", "low", "close", "volume"]])
def test_our_feed_keeps_its_opens_when_resampled_and_invents_none(columns):
    hours = load_prices(random_bars(24 * 135, freq="h", volatility=0.003)[columns])
    seen = watch(lambda cerebro: cerebro.resampledata(BarFeed(dataname=hours), timeframe=bt.TimeFrame.Days))
    assert_same(seen, walk_forward(hours, interval="1d"))


@pytest.mark.parametrize("start", ["2015-01-05", "1965-01-04"])
def test_a_feed_from_tokyo_keeps_its_months(start):
    bars = random_bars(160, start=start)
    assert_same(watch([feed(bars.tz_localize("Asia/Tokyo"))]), walk_forward(bars))


def test_each_tick_of_a_replayed_bar_has_its_own_forecast():
    forecasts = []

    class Ticks(bt.Strategy):
        def __init__(self):
            self.lstm = LSTMForecast(self.data)

        def next(self):
            forecasts.append(self.lstm.forecast[0])

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.replaydata(feed(BARS[:270]), timeframe=bt.TimeFrame.Weeks)
    cerebro.addstrategy(Ticks)
    cerebro.run()
    assert len(set(forecasts)) == 15
    assert forecasts[4::5] == pytest.approx(walk_forward(BARS[:270], interval="1wk").forecast[-3:].tolist())


def test_a_feed_that_departs_from_the_bars_read_ahead_is_forecast_from_its_own():
    """A filter that is added late is unknown to the copy of the feed that is forecast in one batch."""
    data, altered = feed(SHORT), scrambled_after(SHORT, 139)

    def alter(data):
        for name, value in altered.iloc[len(data) - 1].items():
            getattr(data, name)[0] = value

    class Alter(bt.Analyzer):
        def next(self):
            if len(data) == 130:
                data.addfilter(alter)

    seen = watch(lambda cerebro: (cerebro.adddata(data), cerebro.addanalyzer(Alter)), preload=False)
    assert_same(seen, walk_forward(altered))


def test_bars_that_a_live_feed_repeats_after_a_reconnect_count_once():
    seen = watch([Live(dataname=pd.concat([SHORT[:140], SHORT[137:]]))])
    expected = walk_forward(SHORT)
    assert_same(seen, pd.concat([expected[:140], *[expected[139:140]] * 3, expected[140:]]))
    with pytest.raises(InputError, match="goes back in time"):
        watch([feed(pd.concat([SHORT[:140], SHORT[137:]]))])


def test_an_hourly_bar_that_backtrader_stamps_with_its_end_does_not_see_the_next_hour_of_another_feed():
    minutes, other = random_bars(240, freq="30min", start="2015-01-05 00:30"), random_bars(130, 2, freq="h")

    def raw_returns(other):
        def add(cerebro):
            data = feed(minutes, timeframe=bt.TimeFrame.Minutes, compression=30)
            cerebro.resampledata(data, timeframe=bt.TimeFrame.Minutes, compression=60)
            cerebro.adddata(BarFeed(dataname=other))

        return watch(add, lambda s: LSTMForecast(s.data, s.data1.close, warm_up=60)).raw_return

    # Our bar 100 runs from hour 100 to 101, and so does the first of theirs that is altered.
    assert (raw_returns(other) != raw_returns(scrambled_after(other, 99))).idxmax() == 100


@every_mode
def test_closes_alone_and_a_plain_line(mode):
    assert_same(watch([feed(SHORT[["close"]])], **mode), walk_forward(SHORT.close))
    assert_same(watch([feed(SHORT)], lambda s: LSTMForecast(s.data.close), **mode), walk_forward(SHORT.close))
    seen = watch([feed(SHORT)], lambda s: LSTMForecast(bt.ind.Highest(s.data.high, period=5)), **mode)
    assert_same(seen, walk_forward(SHORT.high.rolling(5).max().dropna().rename("close")).reindex(SHORT.index))


@every_mode
def test_an_indicator_as_an_extra_input(mode):
    seen = watch([feed(SHORT)], lambda s: LSTMForecast(s.data, bt.ind.Momentum(s.data, period=30)), **mode)
    assert_same(seen, walk_forward(SHORT.assign(x=SHORT.close.diff(30)), inputs=["x"]))


def joined(ours, other, lag):
    """The other market's last close before each of our days or, without a lag, on it."""
    rows = other.index.searchsorted(ours.index, side="left" if lag else "right") - 1
    return ours.assign(x=np.where(rows >= 0, other.close.to_numpy()[rows], np.nan))


@every_mode
@pytest.mark.parametrize("closes_first", [False, True])
def test_another_feeds_line_joins_by_date_and_lags_unless_it_closes_first(mode, closes_first):
    ours, other = SHORT.drop(SHORT.index[5::17]), random_bars(150, seed=2, start="2015-01-12")
    other = other.drop(other.index[3::7])
    seen = watch(
        [feed(ours), feed(other)],
        lambda s: LSTMForecast(s.data, s.data1.close, closes_first=closes_first),
        **mode,
    )
    assert_same(seen, walk_forward(joined(ours, other, not closes_first), inputs=["x"]))


def test_airbus_does_not_see_new_yorks_close_of_the_same_day(data):
    airbus, spy = (
        load_prices(csv=data / "universe" / f"{name}.csv", start="2022-01-01", end="2023-12-29")
        for name in ("AIR.PA", "SPY")
    )
    day = pd.Timestamp("2023-09-14")
    altered = scrambled_after(spy, spy.index.get_loc(day) - 1)
    real, other = (
        watch([feed(airbus), feed(s)], lambda s: LSTMForecast(s.data, s.data1.close)) for s in (spy, altered)
    )
    assert_same(real, walk_forward(joined(airbus, spy, lag=True), inputs=["x"]))
    assert (real.raw_return != other.raw_return).idxmax() == airbus.index.get_loc(day) + 1


@every_mode
def test_without_waiting_next_runs_from_the_first_bar(mode):
    seen = watch([feed(SHORT)], lambda s: LSTMForecast(s.data, wait=False), **mode)
    np.testing.assert_allclose(seen, walk_forward(SHORT), rtol=1e-9)
    seen = watch(
        [feed(SHORT)],
        lambda s: LSTMForecast(s.data, wait=False),
        lambda x, _: bt.ind.EMA(x, period=5),
        **mode,
    )
    assert len(seen) == 156 and seen.chained.first_valid_index() == 129 and seen.chained[-31:].notna().all()
    short = watch([feed(BARS[:9])], lambda s: LSTMForecast(s.data, wait=False), **mode)
    assert len(short) == 9 and short.isna().all().all()


@every_mode
def test_a_feed_that_is_too_short_says_so(mode):
    with pytest.raises(InputError, match=r"saw 90 bars; the first forecast needs 126"):
        watch([feed(BARS[:90])], **mode)


@every_mode
def test_a_preset_needs_a_date_and_then_matches(mode):
    with pytest.raises(InputError, match="holdout="):
        watch([feed(BARS)], lambda s: LSTMForecast(s.data, preset="short-64"), **mode)
    chosen = {"preset": "short-64", "holdout": "2016-03-01", "epochs": 3, "horizon": 2}
    assert_same(
        watch([feed(BARS)], lambda s: LSTMForecast(s.data, **chosen), **mode), walk_forward(BARS, **chosen)
    )


@every_mode
def test_the_strategy_trades_as_the_command_does(mode):
    cerebro = bt.Cerebro(stdstats=False, **mode)
    cerebro.broker = make_broker()
    cerebro.adddata(feed(BARS))
    cerebro.addstrategy(LSTMStrategy)
    cerebro.run()
    assert cerebro.broker.getvalue() == pytest.approx(run_backtest(BARS).run.ledgers["lstm"].equity.iloc[-1])


@every_mode
def test_the_signal_is_long_when_the_strategy_is(mode):
    held = {}

    class Watch(bt.Analyzer):
        def next(self):
            held[pd.Timestamp(self.data.datetime.date())] = self.strategy.position.size > 0

    cerebro = bt.Cerebro(stdstats=False, **mode)
    cerebro.adddata(feed(BARS))
    cerebro.add_signal(bt.SIGNAL_LONG, LSTMSignal)
    cerebro.addanalyzer(Watch)
    cerebro.run()
    expected = run_backtest(BARS).run.ledgers["lstm"].exposure > 1e-9
    assert 0.2 < expected.mean() < 0.9
    assert [held[date] for date in expected.index] == expected.tolist()


def test_a_forecaster_whose_code_has_changed_is_not_answered_from_memory():
    class Constant:
        def fit(self, state, past):
            return None

    for size in (0.1, 0.2):
        Constant.predict = lambda self, state, windows, size=size: np.full(len(windows), size)
        seen = watch([feed(SHORT)], lambda s: LSTMForecast(s.data, forecaster=Constant))
        assert_same(seen, walk_forward(SHORT, forecaster=Constant))


def test_the_strategy_and_the_signal_take_a_forecaster():
    ridge, cerebro = OWN["scikit-learn"], bt.Cerebro(stdstats=False)
    cerebro.adddata(feed(SHORT))
    cerebro.addstrategy(LSTMStrategy, forecaster=ridge)
    expected = walk_forward(SHORT, forecaster=ridge)
    assert cerebro.run()[0].lstm.raw_return[0] == pytest.approx(expected.raw_return.iloc[-1])
    assert_same(
        watch([feed(SHORT)], lambda s: LSTMSignal(s.data, forecaster=ridge).lstm, runonce=False), expected
    )


def test_in_a_run_with_further_models_an_indicator_stays_the_lstm_unless_it_names_one(tmp_path):
    (tmp_path / "mine.py").write_text("from sklearn.linear_model import Ridge\nridge = Ridge(100)\n")
    settings, table = Settings(forecaster=f"{tmp_path / 'mine.py'}:ridge"), walk_forward(SHORT)
    for own in (None, OWN["scikit-learn"]):
        data = BarFeed(dataname=SHORT, precomputed=Precomputed(settings, table.to_numpy()))
        seen = watch([data], lambda s, own=own: LSTMForecast(s.data, forecaster=own))
        assert_same(seen, walk_forward(SHORT, forecaster=own))


@pytest.mark.parametrize(
    ("kind", "keywords", "message"),
    [
        (LSTMForecast, {"allow_short": True}, "LSTMForecast does not use allow_short"),
        (LSTMForecast, {"stock_splits": "none"}, "LSTMForecast does not use stock_splits"),
        (LSTMForecast, {"forecaster": OWN["class"], "layers": "lstm:4"}, "does not use layers"),
        (LSTMSignal, {"save_model": "model"}, "LSTMSignal does not use save_model"),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(kind, keywords, message):
    with pytest.raises(InputError, match=message):
        watch([feed(SHORT)], lambda s: kind(s.data, **keywords))


def test_a_sweep_trains_once(fits):
    cerebro = bt.Cerebro(maxcpus=1, stdstats=False)
    cerebro.adddata(feed(random_bars(seed=77)))
    cerebro.optstrategy(LSTMStrategy, rebalance_band=[0.05, 0.1, 0.2], cache=False)
    assert (len(cerebro.run()), len(fits)) == (3, 9)


def run_script(text, folder):
    (folder / "script.py").write_text(textwrap.dedent(text))
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_sweep_over_processes_trains_once_after_the_parent_has_used_tensorflow(tmp_path, home):
    script = """
        import multiprocessing, os
        import backtrader as bt
        from lstm_signals import LSTMStrategy, load_prices
        from lstm_signals.forecasting.models.lstm import training

        refit = training.refit
        training.refit = lambda *arguments: os.write(1, b"fit ") and refit(*arguments)

        if __name__ == "__main__":
            import tensorflow as tf
            tf.matmul(tf.ones((99, 99)), tf.ones((99, 99)))
            for method, optreturn in zip(METHODS, (False, True, False)):
                multiprocessing.set_start_method(method, force=True)
                cerebro = bt.Cerebro(maxcpus=2, optreturn=optreturn)
                cerebro.adddata(bt.feeds.PandasData(dataname=load_prices(demo=True, start="2018-01-01")))
                cerebro.optstrategy(LSTMStrategy, rebalance_band=[0.05, 0.1, 0.2])
                print(len(cerebro.run()), end=" ", flush=True)
    """
    methods = sorted({"fork", "forkserver", "spawn"} & {*multiprocessing.get_all_start_methods()})
    printed = run_script(script.replace("METHODS", repr(methods)), tmp_path)
    assert printed.split() == ["fit"] * 6 + ["3"] * len(methods)


def test_it_plots_with_the_prices_and_leaves_its_host_alone(tmp_path):
    script = """
        import logging, os, random, sys, warnings
        import backtrader as bt, backtrader.plot, matplotlib, numpy as np, pandas as pd
        matplotlib.use("Agg", force=True)

        def host():
            root = logging.getLogger()
            seeds = random.getstate(), np.random.get_state()[1].tolist()
            logs = root.level, root.handlers[:], warnings.filters[:]
            return seeds, logs, dict(os.environ), {**matplotlib.rcParams}

        before = host()
        from lstm_signals import LSTMStrategy, load_prices
        cerebro = bt.Cerebro()
        cerebro.adddata(bt.feeds.PandasData(dataname=load_prices(demo=True, start="2018-01-01")))
        cerebro.addstrategy(LSTMStrategy, cache=False)
        lstm = cerebro.run()[0].lstm
        assert host() == before and "tensorflow" not in sys.modules
        figure = cerebro.plot(iplot=False)[0][0]
        lasts = [line.get_ydata()[-1] for axes in figure.axes for line in axes.lines]
        print(*(name for name in lstm.lines.getlinealiases() if getattr(lstm, name)[0] in lasts))
    """
    assert run_script(script, tmp_path).split() == ["forecast", "lower", "upper"]
