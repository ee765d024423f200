import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import LSTMSignalsError, load_prices, run_backtest, walk_forward
from lstm_signals.forecasting import training
from lstm_signals.forecasting.cache import Cache
from lstm_signals.forecasting.models.lstm.process import WORKER
from lstm_signals.prices import yahoo
from tests.fake_yahoo import fake_yahoo
from tests.series import random_bars

BARS = random_bars()  # its forecasts begin in June 2015 and end in February 2016: nine refits
pytestmark = pytest.mark.usefixtures("home")


def assert_right(bars, **settings):
    cached = walk_forward(bars, **settings)
    pd.testing.assert_frame_equal(cached, walk_forward(bars, cache=False, **settings), check_exact=True)


def test_a_repeat_does_not_start_tensorflow_even_with_other_costs(monkeypatch):
    first = walk_forward(BARS)
    monkeypatch.setattr(WORKER, "start", lambda: pytest.fail("TensorFlow was asked for"))
    result = run_backtest(BARS, commission_bps=9, allow_short=True, test_start="2016-01-04")
    pd.testing.assert_frame_equal(result.run.forecasts.lines, first, check_exact=True)


def test_appended_bars_train_only_the_new_refits(fits):
    walk_forward(BARS.loc[:"2015-12-15"])
    assert len(fits) == 7
    walk_forward(BARS)
    assert len(fits) == 9
    assert_right(BARS)


def test_an_interrupted_run_resumes(fits, monkeypatch):
    refit = training.refit

    def interrupted(*arguments):
        if len(fits) == 4:
            raise KeyboardInterrupt
        return refit(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "refit", interrupted)
        walk_forward(BARS)
    walk_forward(BARS)
    assert len(fits) == 9
    assert_right(BARS)


@pytest.mark.parametrize(("row", "column"), [(3, "close"), (200, "high"), (200, "volume"), (298, "close")])
def test_a_changed_bar_is_never_served_stale(row, column):
    before, changed = walk_forward(BARS), BARS.copy()
    changed.loc[changed.index[row], column] *= 1.01
    assert not walk_forward(changed).equals(before)
    assert_right(changed)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"warm_up": 130},
        {"refit": 30},
        {"train_window": 40},
        {"horizon": 2},
        {"learning_rate": 0.02},
    ],
)
def test_a_changed_setting_is_never_served_stale(change):
    before = walk_forward(BARS)
    assert not walk_forward(BARS, **change).equals(before)
    assert_right(BARS, **change)


def test_damaged_entries_are_rebuilt():
    first, rng = walk_forward(BARS), np.random.default_rng(0)
    paths = [path for *_, path in Cache().entries()]
    for number, path in enumerate(paths):
        content = bytearray(path.read_bytes())
        content[rng.integers(len(content))] ^= 1
        path.write_bytes([content, content[:40], b"", paths[0].read_bytes()][number % 4])
    pd.testing.assert_frame_equal(walk_forward(BARS), first, check_exact=True)


def test_the_cache_stays_within_its_limit(monkeypatch):
    monkeypatch.setenv("LSTM_SIGNALS_CACHE_MB", "1")
    assert_right(random_bars(900))
    assert 0 < sum(size for _, size, _ in Cache().entries()) <= 10**6


def test_no_cache_writes_nothing(home):
    walk_forward(BARS, cache=False)
    assert not home.exists()


def test_a_cache_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file where the folder should be")
    assert_right(BARS)


def test_the_death_of_tensorflow_is_a_clear_error():
    WORKER.start()[0].kill()
    with pytest.raises(LSTMSignalsError, match="TensorFlow process died"):
        walk_forward(BARS)


def test_a_refreshed_download_keeps_past_forecasts_and_refits(fits, monkeypatch):
    noise = 1 + 1e-5 * np.random.default_rng(0).uniform(-1, 1, (len(BARS), 1))
    after_a_dividend = BARS * noise * [0.98, 0.98, 0.98, 0.98, 1]
    tables = []
    for bars, today in ((BARS.loc[:"2016-01-15"], "2016-01-16"), (after_a_dividend, "2016-02-27")):
        monkeypatch.setattr(yahoo, "now", lambda today=today: pd.Timestamp(today, tz="UTC"))
        with fake_yahoo({"X": bars}):
            tables.append(walk_forward(load_prices("X")).expected_return)
    assert (len(tables[1]), len(fits)) == (len(BARS), 9)
    pd.testing.assert_series_equal(tables[1][: len(tables[0])], tables[0], check_exact=True)


def test_forecasts_made_bar_by_bar_are_kept_for_the_next_process(monkeypatch):
    live = """
import backtrader as bt, lstm_signals as ls
from tests.series import random_bars
cerebro = bt.Cerebro(preload=False)
cerebro.adddata(ls.BarFeed(dataname=random_bars()))
cerebro.addstrategy(ls.LSTMStrategy)
cerebro.run()
"""
    subprocess.run([sys.executable, "-c", live], cwd=Path(__file__).parents[2], check=True)
    expected = walk_forward(BARS, cache=False)
    monkeypatch.setattr(WORKER, "start", lambda: pytest.fail("TensorFlow was asked for"))
    pd.testing.assert_frame_equal(walk_forward(BARS), expected, check_exact=True)
