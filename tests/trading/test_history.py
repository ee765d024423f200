"""A history must reach its feed and agree with it, whichever way the two stamp their bars."""

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import BarFeed, InputError, LSTMForecast, load_prices, walk_forward
from tests.series import random_bars
from tests.trading.feeds import assert_same, feed, watch

DAYS, COINS = random_bars(200), random_bars(200, freq="D")
MINUTES = random_bars(12 * 24 * 14, freq="5min", drift=0, volatility=0.001)
SESSIONS = MINUTES[MINUTES.index.day_of_week < 5].between_time("09:30", "15:55")
NEVER = {"warm_up": 10**5, "wait": False}  # the splice is checked, and nothing is trained


def with_history(history, **settings):
    return lambda s: LSTMForecast(s.data, history=history, **settings)


@pytest.mark.parametrize(
    ("bars", "end", "start", "fits"),
    [
        (MINUTES, "2015-01-09 04:55", "2015-01-09 05:00", True),
        (MINUTES, "2015-01-09 04:55", "2015-01-09 05:05", False),
        (MINUTES, "2015-01-09 04:55", "2015-01-14 01:40", False),
        (MINUTES, "2015-01-12 23:55", "2015-01-14 00:00", False),
        (SESSIONS, "2015-01-13 15:55", "2015-01-14 09:30", True),
        (SESSIONS, "2015-01-09 15:55", "2015-01-12 09:30", True),
        (SESSIONS, "2015-01-09 15:55", "2015-01-13 09:30", True),  # Monday may have been a holiday
        (SESSIONS, "2015-01-09 15:55", "2015-01-14 09:30", False),
        (SESSIONS, "2015-01-13 14:00", "2015-01-14 09:30", False),
        (SESSIONS, "2015-01-13 15:55", "2015-01-14 11:00", False),
        (SESSIONS, "2015-01-13 11:00", "2015-01-14 11:05", False),
        (DAYS, "2015-05-22", "2015-05-26", True),
        (DAYS, "2015-05-18", "2015-05-22", False),
        (COINS, "2015-05-18", "2015-05-20", False),
        (DAYS[4::5], "2015-05-15", "2015-05-29", False),
    ],
)
def test_only_a_pause_that_the_market_makes_may_lie_between_history_and_feed(bars, end, start, fits):
    def run():
        return watch([BarFeed(dataname=bars[start:][:30])], with_history(bars[:end], **NEVER))

    if fits:
        assert len(run()) == 30
    else:
        with pytest.raises(InputError, match="are missing"):
            run()


@pytest.mark.parametrize("history", [DAYS[:185] * 1.01, DAYS[:185].drop(DAYS.index[180])])
def test_a_history_that_disagrees_with_the_feed_is_refused(history):
    with pytest.raises(InputError, match="disagree"):
        watch([feed(DAYS[170:])], with_history(history))


def hourly(minutes, kind=BarFeed, **how):
    data = kind(dataname=minutes, timeframe=bt.TimeFrame.Minutes, compression=5)
    return lambda cerebro: cerebro.resampledata(data, timeframe=bt.TimeFrame.Minutes, compression=60, **how)


@pytest.mark.parametrize("kind", [BarFeed, bt.feeds.PandasData])
@pytest.mark.parametrize("shared", [0, 2, 10])
def test_hours_from_load_prices_are_a_history_for_hours_that_backtrader_resamples(kind, shared):
    hours, minutes = load_prices(MINUTES, interval="1h"), MINUTES[12 * 290 + 1 :]
    table = walk_forward(hours)[290:]
    seen = watch(hourly(minutes, kind), with_history(hours[: 290 + shared]))
    np.testing.assert_allclose(seen[:shared], table[:shared], rtol=1e-9)
    assert len(seen) == len(table) and seen.notna().all().all()
    # With `boundoff`, Backtrader builds the same bars as load_prices.
    assert_same(
        watch(hourly(MINUTES[12 * 290 :], kind, boundoff=5), with_history(hours[: 290 + shared])), table
    )


def test_a_resampled_feed_of_other_prices_is_refused():
    history = load_prices(MINUTES, interval="1h")[:300] * 1.03
    with pytest.raises(InputError, match="disagree"):
        watch(hourly(MINUTES[12 * 290 :]), with_history(history, **NEVER))


def test_a_resampled_session_may_start_the_morning_after_its_history():
    hours = load_prices(SESSIONS, interval="1h")
    chosen = {"warm_up": 40, "networks": 1}
    seen = watch(hourly(SESSIONS["2015-01-14":], boundoff=5), with_history(hours[:"2015-01-13"], **chosen))
    assert_same(seen, walk_forward(hours, **chosen)[pd.Timestamp("2015-01-14") :])
