import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import Settings, load_prices, run_backtest, walk_forward
from lstm_signals.forecasting.cache import Cache
from lstm_signals.forecasting.models.lstm import training
from lstm_signals.forecasting.models.lstm.model import ENGINE_VERSION
from lstm_signals.forecasting.models.lstm.process import WORKER
from lstm_signals.forecasting.table import forecast_pool
from lstm_signals.prices import yahoo
from lstm_signals.settings import as_settings
from tests.fake_yahoo import fake_yahoo
from tests.series import RELEASED, predictable_bars, random_bars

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


def test_a_training_process_that_dies_is_restarted():
    expected = walk_forward(BARS, cache=False)
    WORKER.start()[0].kill()
    pd.testing.assert_frame_equal(walk_forward(BARS), expected, check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_sequence_of_runs_cached_equals_uncached(seed):
    rng, series = (
        np.random.default_rng(seed),
        {name: random_bars(130, seed) for seed, name in enumerate("ABC")},
    )
    series["late"] = random_bars(60, 9, start="2015-04-13")
    choices = [{}, {"refit": 25}, {"holdout": "2015-04-01"}, {"holdout": "2015-04-01", "epochs": 1}]
    for _ in range(14):
        end = series["A"].index[rng.integers(126, 130)]
        names = sorted({"ABC"[rng.integers(3)], *rng.choice(list(series), rng.integers(3)).tolist()})
        pool, chosen = {name: series[name][:end] for name in names}, choices[rng.integers(len(choices))]
        assert_pool_is_right(pool, Settings(warm_up=30, networks=1, **chosen))


def test_a_saved_model_serves_each_ticker_its_own_forecasts_as_bars_are_appended():
    saved = as_settings(model=RELEASED / "default-model")
    tickers = [random_bars(326, seed, start="2019-01-07") for seed in range(6)]
    for bars in tickers:
        walk_forward(bars[:-1], saved)
    pd.testing.assert_frame_equal(
        walk_forward(tickers[0], saved), walk_forward(tickers[0], saved, cache=False), check_exact=True
    )


def assert_pool_is_right(pool, settings):
    cached, fresh = (forecast_pool(pool, settings.replace(cache=cache)) for cache in (True, False))
    for name in pool:
        pd.testing.assert_frame_equal(cached[name].lines, fresh[name].lines, check_exact=True)


GOLDEN = {3: {"default": [-0.00152185, 0.0163154], "recipe": [0.0598946, 0.0167624]}}
"""The last `raw_return` and `volatility`, by ENGINE_VERSION. If training has changed, raise the version and
add an entry; changing an entry would let old caches answer for the new code."""


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("default", {"pretrained": None}),
        ("recipe", {"preset": "dropout-3x50", "epochs": 1, "layers": ["lstm:4", "dropout:0.2"]}),
    ],
)
def test_training_has_not_changed_since_the_engine_version_did(model, settings):
    last = walk_forward(predictable_bars(400), **settings).iloc[-1]
    assert [last.raw_return, last.volatility] == pytest.approx(GOLDEN[ENGINE_VERSION][model], rel=1e-3)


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


def test_refits_made_bar_by_bar_are_kept_for_the_next_process(monkeypatch):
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
