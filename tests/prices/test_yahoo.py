import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from lstm_signals import DownloadError, InputError
from lstm_signals.prices import digest, load_prices
from tests import fake_yahoo as fake
from tests.series import random_bars

PRICES = ["open", "high", "low", "close"]
BARS = random_bars(40)  # to Friday 2015-02-27


@pytest.fixture
def clock(monkeypatch):
    def set_to(time):
        moment = pd.Timestamp(time, tz="America/New_York").tz_convert("UTC")
        monkeypatch.setattr("lstm_signals.prices.yahoo.now", lambda: moment)

    return set_to


@pytest.fixture
def yahoo(home, clock):
    clock("2015-02-27 18:00")
    with fake.fake_yahoo({"ACME": BARS}) as session:
        yield session


@pytest.fixture
def stored(yahoo, clock):
    """The first 30 bars, downloaded two weeks ago."""
    clock("2015-02-13 18:00")
    yahoo.series["ACME"] = BARS[:30]
    bars = load_prices("ACME")
    clock("2015-02-27 18:00")
    return bars


@pytest.mark.parametrize("symbol", ["^GSPC", "BRK-B", "GC=F", "7203.T"])
def test_a_download_is_kept_and_reused(yahoo, symbol):
    yahoo.series[symbol] = fake.chart_body(BARS, "Asia/Tokyo")
    with ThreadPoolExecutor(2) as pool:
        assert {digest(bars) for bars in pool.map(load_prices, [symbol, symbol.lower()])} == {digest(BARS)}
    assert len(yahoo.calls) == 1


@pytest.mark.parametrize(
    ("fault", "kind", "message", "pauses"),
    [
        (fake.NOT_FOUND, InputError, "does not know", []),
        (fake.NO_NETWORK, DownloadError, "no network.* csv.* demo", [1, 2]),
        (fake.RATE_LIMIT, DownloadError, "limiting", [1, 2]),
        (fake.BLANK, DownloadError, "unreadable", [1, 2]),
        (fake.MAINTENANCE, DownloadError, "is down", [1, 2]),
        (fake.SERVER_ERROR, DownloadError, "Something went wrong", [1, 2]),
        ((200, '{"chart": {"result": [], "error": null}}'), DownloadError, "empty reply", [1, 2]),
    ],
)
def test_each_fault_has_its_message_and_leaves_no_trace(yahoo, capfd, caplog, fault, kind, message, pauses):
    import yfinance

    yahoo.outage, filters = fault, list(warnings.filters)
    with pytest.raises(kind, match=message):
        load_prices("ACME")
    assert yahoo.pauses == pauses
    assert warnings.filters == filters
    assert yfinance.config.debug.hide_exceptions
    assert not logging.getLogger("yfinance").disabled
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_a_passing_fault_is_retried(yahoo):
    yahoo.faults = [fake.SERVER_ERROR, fake.SERVER_ERROR, fake.BLANK]
    assert digest(load_prices("ACME")) == digest(BARS)


def test_todays_bar_is_used_only_after_the_close(yahoo, clock):
    clock("2015-02-27 15:50")
    assert len(load_prices("ACME")) == 39
    clock("2015-02-27 16:25")
    assert len(load_prices("ACME")) == 40


def test_intraday_bars_are_finished_and_within_yahoos_range(yahoo, clock):
    yahoo.series["ACME"] = random_bars(12, freq="5min", start="2015-02-27 09:30")
    clock("2015-02-27 10:27")
    assert load_prices("ACME", interval="5m").index[-1] == pd.Timestamp("2015-02-27 10:20")
    with pytest.raises(InputError, match="last 60 days"):
        load_prices("ACME", interval="5m", start="2014-01-01")


def test_noise_dividends_and_splits_change_no_stored_ratio(yahoo, stored):
    new = BARS * [0.25, 0.25, 0.25, 0.25, 4]
    new["adj_close"] = new["close"] * 0.99 * np.random.default_rng(0).normal(1, 1e-5, 40)
    yahoo.series["ACME"] = new
    bars = load_prices("ACME")
    np.testing.assert_allclose(bars[PRICES][:30] / stored[PRICES], bars.iloc[0, 0] / stored.iloc[0, 0], 1e-15)
    np.testing.assert_allclose(bars["close"][29:], new["adj_close"][29:], 1e-15)
    assert bars["volume"].tolist() == new["volume"].tolist()
    assert bars.attrs["repairs"] == []


def test_a_revision_replaces_the_history_and_says_so(yahoo, stored, home):
    yahoo.series["ACME"] = revised = BARS.copy()
    revised.iloc[10, :4] *= 1.01
    bars = load_prices("ACME")
    assert digest(bars) == digest(revised)
    assert "revised 1 bar from 2015-01-19" in bars.attrs["repairs"][0]
    assert len(list(home.glob("snapshots/*.parquet"))) == 2


def test_an_old_snapshot_serves_when_yahoo_cannot(yahoo, stored):
    yahoo.outage = fake.NO_NETWORK
    for settings in ({"offline": True}, {"end": "2015-02-13"}):
        assert digest(load_prices("ACME", **settings)) == digest(stored)
    assert len(yahoo.calls) == 1
    bars = load_prices("ACME")
    assert (digest(bars), bars.attrs["stale"]) == (digest(stored), True)
    assert "snapshot of 2015-02-13" in bars.attrs["repairs"][0]


def test_a_damaged_snapshot_is_downloaded_again(yahoo, stored, home):
    next(home.glob("snapshots/*.parquet")).write_bytes(b"PAR1")
    with pytest.raises(InputError, match=" offline"):
        load_prices("ACME", offline=True)
    assert "unreadable" in load_prices("ACME").attrs["repairs"][0]


def test_frames_straight_from_yfinance_load(yahoo):
    import yfinance

    history = yfinance.Ticker("ACME").history("max")
    download = yfinance.download("ACME", period="max", session=yahoo, progress=False, threads=False)
    for frame in (history, download, download.reset_index()):
        assert_frame_equal(load_prices(frame), BARS, check_freq=False)


@pytest.mark.parametrize(
    ("file", "count", "last"),
    [
        ("TSLA_1d_full", 3303, "2023-08-11"),
        ("ALL.AX_1d_sydney", 64, "2022-01-13"),
        ("INRX_1d_with_null", 3, "2017-07-13"),
        ("NVDA_1d_split", 252, "2022-01-28"),
    ],
)
def test_recorded_replies_load(yahoo, clock, data, file, count, last):
    clock("2026-01-01")
    yahoo.series["X"] = data / "yahoo" / f"{file}.json"
    bars = load_prices("X")
    assert (len(bars), bars.index[-1]) == (count, pd.Timestamp(last))


def test_daily_currency_bars_keep_only_their_close(yahoo):
    yahoo.series["EURUSD=X"] = BARS
    bars = load_prices("EURUSD=X")
    assert digest(bars) == digest(BARS.assign(open=np.nan, high=np.nan, low=np.nan))
    assert "highs and lows" in bars.attrs["repairs"][0]
