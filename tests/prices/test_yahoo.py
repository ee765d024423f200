import json
import logging
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import DownloadError, InputError, Settings
from lstm_signals.prices import RateLimitError, digest, load_prices, sources
from tests import fake_yahoo as fake
from tests.prices.comparing import assert_same_bars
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
        assert_same_bars(load_prices(frame), BARS, rtol=1e-12)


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
    assert "open, high and low of 40 bars" in bars.attrs["repairs"][0]


def test_after_a_lasting_rate_limit_no_other_ticker_is_asked_for(yahoo, stored):
    yahoo.outage = fake.RATE_LIMIT
    loaders = sources(Settings(ticker=["A", "B", "ACME"]))
    with pytest.raises(RateLimitError):
        loaders["A"]()
    yahoo.calls.clear()
    with pytest.raises(RateLimitError):
        loaders["B"]()
    assert loaders["ACME"]().attrs["stale"]
    assert not yahoo.calls


@pytest.mark.parametrize("interval", ["3h", "6h", "12h"])
def test_whole_hours_come_from_hourly_bars_and_go_as_far_back(yahoo, interval):
    yahoo.series["ACME"] = hours = random_bars(96, freq="h", start="2014-06-02")
    bars = load_prices("ACME", interval=interval, start="2014-06-01")
    assert yahoo.calls[0][1]["interval"] == "1h"
    assert bars["volume"].iloc[0] == hours["volume"][: int(interval[:-1])].sum()


def test_no_damage_to_a_snapshot_is_read_as_other_bars(yahoo, stored, home):
    path, rng = next(home.glob("snapshots/*.parquet")), np.random.default_rng(0)
    whole, noticed = path.read_bytes(), 0
    for at in rng.integers(len(whole), size=100):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        try:
            assert digest(load_prices("ACME", offline=True)) == digest(stored)
        except InputError:
            noticed += 1
    assert noticed > 20


def test_a_snapshot_of_the_first_release_opens(home):
    shutil.copytree(Path(__file__).parents[1] / "released/format-1/snapshots", home / "snapshots")
    written = pd.read_parquet(home / "snapshots/1d-all-ACME.parquet")
    assert load_prices("ACME", offline=True).to_numpy().tolist() == written.to_numpy().tolist()


def test_a_dividend_that_yahoo_lists_but_leaves_out_is_added(yahoo, stored):
    traded = BARS.copy()
    traded.iloc[:35, :4] /= 0.98
    body = json.loads(fake.chart_body(traded))
    (result,) = body["chart"]["result"]
    paid = {"date": result["timestamp"][35], "amount": 0.02 * traded["close"].iloc[34]}
    result["events"] = {"dividends": {str(paid["date"]): paid}}
    yahoo.series["ACME"] = json.dumps(body)
    for bars in (load_prices("ACME"), load_prices("ACME", offline=True)):
        assert_same_bars(bars, BARS, rtol=1e-12)
        assert "Adjusted for 1 dividend." in bars.attrs["repairs"]
