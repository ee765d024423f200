"""The indicator gives `walk_forward`'s values however Backtrader delivers the bars."""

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
    load_prices,
    make_broker,
    run_backtest,
    walk_forward,
)
from lstm_signals.forecasting.forecasts import LINES
from tests.series import predictable_bars, random_bars, scrambled_after

BARS = predictable_bars(400)
MODES = {
    "default": {},
    "runonce off": {"runonce": False},
    "preload off": {"preload": False},
    "exactbars 1": {"exactbars": 1},
    "exactbars -1": {"exactbars": -1},
}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def feed(bars, **parameters):
    return bt.feeds.PandasData(dataname=bars, **parameters)


class Live(bt.feeds.PandasData):
    """Backfills, then goes live, and has no bar ready every other time that it is asked."""

    idle = False

    def islive(self):
        return True

    def _load(self):
        self.idle = not self.idle
        if len(self) > 200 and self.idle:
            return None
        self.put_notification(self.LIVE if len(self) > 200 else self.DELAYED)
        return super()._load()


def ticks(add, make=lambda s: LSTMForecast(s.data), **mode):
    """The lines as each call of the strategy's `next` saw them. `add` is a list of feeds, or adds its own."""
    seen = []

    class Watch(bt.Strategy):
        def __init__(self):
            self.lstm = make(self)

        def next(self):
            seen.append([pd.Timestamp(self.data.datetime.date()), *(line[0] for line in self.lstm.lines)])

    cerebro = bt.Cerebro(stdstats=False, **mode)
    add(cerebro) if callable(add) else [cerebro.adddata(data) for data in add]
    cerebro.addstrategy(Watch)
    cerebro.run()
    return pd.DataFrame(seen, columns=["date", *LINES]).set_index("date")


def assert_same(seen, table):
    seen, table = seen[~seen.index.duplicated(keep="last")], table.dropna()
    assert len(table) and list(seen.index) == list(table.index)
    np.testing.assert_allclose(seen, table, rtol=1e-9, atol=1e-12)


@every_mode
@pytest.mark.parametrize("kind", [bt.feeds.PandasData, BarFeed])
def test_each_mode_gives_the_values_of_walk_forward(kind, mode):
    assert_same(ticks([kind(dataname=BARS)], **mode), walk_forward(BARS))


def test_our_feed_obeys_backtraders_date_range():
    data = BarFeed(dataname=BARS, fromdate=BARS.index[20], todate=BARS.index[299])
    assert_same(ticks([data]), walk_forward(BARS[20:300]))


def test_a_live_feed_with_backfill():
    assert_same(ticks([Live(dataname=BARS)]), walk_forward(BARS))


def test_a_csv_feed_whose_bars_are_stamped_at_the_sessions_end(tmp_path):
    BARS.to_csv(path := tmp_path / "bars.csv")
    data = bt.feeds.GenericCSVData(dataname=str(path), dtformat="%Y-%m-%d", openinterest=-1)
    assert_same(ticks([data]), walk_forward(BARS))


def test_a_feed_from_tokyo_keeps_its_months():
    seen = ticks([feed(BARS.tz_localize("Asia/Tokyo"))])
    np.testing.assert_allclose(seen, walk_forward(BARS).dropna(), rtol=1e-9)


@pytest.mark.parametrize("method", ["resampledata", "replaydata"])
def test_days_that_backtrader_builds_from_hours(method):
    hours = random_bars(24 * 220, freq="h", volatility=0.004).between_time("10:00", "12:00")
    days = hours.resample("D").agg(
        {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    )
    data = feed(hours, timeframe=bt.TimeFrame.Minutes, compression=60)
    seen = ticks(lambda cerebro: getattr(cerebro, method)(data, timeframe=bt.TimeFrame.Days))
    assert_same(seen, walk_forward(days))
    assert seen.forecast.groupby("date").nunique().median() == (3 if method == "replaydata" else 1)


def test_weeks_that_backtrader_replays_from_days():
    seen = ticks(lambda cerebro: cerebro.replaydata(feed(BARS), timeframe=bt.TimeFrame.Weeks))
    assert_same(seen[seen.index.day_of_week == 4], walk_forward(BARS, interval="1wk"))


@every_mode
def test_two_feeds_with_different_calendars(mode):
    ours, other = BARS.drop(BARS.index[5::17]), random_bars(560, seed=2, freq="D", start="2015-01-01")
    assert_same(ticks([feed(ours), feed(other)], **mode), walk_forward(ours))


@every_mode
def test_closes_alone_and_a_plain_line(mode):
    assert_same(ticks([feed(BARS[["close"]])], **mode), walk_forward(BARS.close))
    assert_same(ticks([feed(BARS)], lambda s: LSTMForecast(s.data.close), **mode), walk_forward(BARS.close))
    seen = ticks([feed(BARS)], lambda s: LSTMForecast(bt.ind.Highest(s.data.high, period=5)), **mode)
    assert_same(seen, walk_forward(BARS.high.rolling(5).max().dropna().rename("close")))


@every_mode
def test_an_indicator_as_an_extra_input(mode):
    seen = ticks([feed(BARS)], lambda s: LSTMForecast(s.data, bt.ind.Momentum(s.data, period=30)), **mode)
    assert_same(seen, walk_forward(BARS.assign(x=BARS.close.diff(30)), inputs=["x"]))


def joined(ours, other, lag):
    """The other market's last close before each of our days or, without a lag, on it."""
    rows = other.index.searchsorted(ours.index, side="left" if lag else "right") - 1
    return ours.assign(x=np.where(rows >= 0, other.close.to_numpy()[rows], np.nan))


@every_mode
@pytest.mark.parametrize("closes_first", [False, True])
def test_another_feeds_line_joins_by_date_and_lags_unless_it_closes_first(mode, closes_first):
    ours, other = BARS.drop(BARS.index[5::17]), random_bars(380, seed=2, start="2015-01-12")
    other = other.drop(other.index[3::7])
    seen = ticks(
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
        ticks([feed(airbus), feed(s)], lambda s: LSTMForecast(s.data, s.data1.close)) for s in (spy, altered)
    )
    assert_same(real, walk_forward(joined(airbus, spy, lag=True), inputs=["x"]))
    assert (real.raw_return != other.raw_return).idxmax() == day + pd.Timedelta(days=1)


@pytest.mark.parametrize("kind", [bt.feeds.PandasData, Live])
@pytest.mark.parametrize("history", [BARS[:370], BARS[:385]], ids=["adjoining", "overlapping"])
def test_a_history_lets_a_short_feed_give_the_backtests_values(kind, history):
    seen = ticks([kind(dataname=BARS[370:])], lambda s: LSTMForecast(s.data, history=history))
    assert_same(seen, walk_forward(BARS)[370:])


@pytest.mark.parametrize(
    ("history", "message"), [(BARS[:385] * 1.01, "disagree"), (BARS[:300], "are missing")]
)
def test_a_history_that_does_not_fit_the_feed_is_refused(history, message):
    with pytest.raises(InputError, match=message):
        ticks([feed(BARS[370:])], lambda s: LSTMForecast(s.data, history=history))


@every_mode
def test_without_waiting_next_runs_from_the_first_bar(mode):
    seen = ticks([feed(BARS)], lambda s: LSTMForecast(s.data, wait=False), **mode)
    np.testing.assert_allclose(seen, walk_forward(BARS), rtol=1e-9)
    short = ticks([feed(BARS[:9])], lambda s: LSTMForecast(s.data, wait=False), **mode)
    assert len(short) == 9 and short.isna().all().all()


@every_mode
def test_a_feed_that_is_too_short_says_so(mode):
    with pytest.raises(InputError, match=r"saw 90 bars; the first forecast needs 126"):
        ticks([feed(BARS[:90])], **mode)


@every_mode
def test_a_preset_needs_a_date_and_then_matches(mode):
    with pytest.raises(InputError, match="holdout="):
        ticks([feed(BARS)], lambda s: LSTMForecast(s.data, preset="short-64"), **mode)
    chosen = {"preset": "short-64", "holdout": "2016-03-01", "epochs": 3, "horizon": 2}
    assert_same(
        ticks([feed(BARS)], lambda s: LSTMForecast(s.data, **chosen), **mode), walk_forward(BARS, **chosen)
    )


@every_mode
def test_other_indicators_can_be_built_on_it(mode):
    class Smoothed(bt.Indicator):
        lines = LINES

        def __init__(self):
            lstm = LSTMForecast(self.data)
            for name in LINES:
                setattr(self.lines, name, bt.ind.SMA(getattr(lstm, name), period=3))

    assert_same(ticks([feed(BARS)], lambda s: Smoothed(s.data), **mode), walk_forward(BARS).rolling(3).mean())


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
    expected = run_backtest(BARS).run.ledgers["lstm"].weights > 1e-9
    assert 0.2 < expected.mean() < 0.9
    assert [held[date] for date in expected.index] == expected.tolist()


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
        from lstm_signals.forecasting import training

        refit = training.refit
        training.refit = lambda *arguments: os.write(1, b"fit ") and refit(*arguments)

        if __name__ == "__main__":
            import tensorflow as tf
            tf.matmul(tf.ones((99, 99)), tf.ones((99, 99)))
            for method, optreturn in zip(METHODS, (False, True)):
                multiprocessing.set_start_method(method, force=True)
                cerebro = bt.Cerebro(maxcpus=2, optreturn=optreturn)
                cerebro.adddata(bt.feeds.PandasData(dataname=load_prices(demo=True, start="2018-01-01")))
                cerebro.optstrategy(LSTMStrategy, rebalance_band=[0.05, 0.1, 0.2])
                print(len(cerebro.run()), end=" ", flush=True)
    """
    methods = ["fork" if "fork" in multiprocessing.get_all_start_methods() else "spawn", "spawn"]
    assert run_script(script.replace("METHODS", repr(methods)), tmp_path).split() == ["fit"] * 6 + ["3", "3"]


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
