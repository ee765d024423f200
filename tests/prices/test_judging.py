"""Every source passes through one judgement of its values."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import planted_bars
from lstm_signals import InputError, Settings
from lstm_signals.intervals import infer_interval
from lstm_signals.prices import as_bars, digest, load_prices, unadjusted_close
from lstm_signals.reporting.csv_text import as_csv
from lstm_signals.settings.prices import AS_WRITTEN
from tests import fake_yahoo as fake
from tests.prices.comparing import assert_same_bars
from tests.series import predictable_bars, random_bars

PRICES = ["open", "high", "low", "close"]
TRUE = random_bars(300).eval("volume = 60 * volume")  # whole shares before any split too
DAY = TRUE.index[200]  # Monday 2015-10-12


@pytest.fixture(params=["file", "frame", "other frame", "Yahoo"])
def through(request, load, home):
    def from_yahoo(bars, **settings):
        with fake.fake_yahoo({"ACME": bars}):
            return load_prices("ACME", **settings)

    return {
        "file": lambda bars, **settings: load(bars.to_csv(), **settings),
        "frame": load_prices,
        "other frame": lambda bars, **settings: load_prices(bars.rename(columns=str.title), **settings),
        "Yahoo": from_yahoo,
    }[request.param]


def scaled(rows, columns, factor, bars=TRUE):
    bars = bars.copy()
    bars.loc[bars.index[rows], columns] *= factor
    return bars


def split(ratio):
    return scaled(slice(200), ["volume"], 1 / ratio, scaled(slice(200), PRICES, ratio)).round({"volume": 3})


def notes(bars):
    return " ".join(bars.attrs["repairs"])


def same(bars, expected):
    assert_same_bars(bars, expected, rtol=1e-12)


@pytest.mark.parametrize(("ratio", "answer"), [(1.5, "3:2"), (0.05, "1:20")])
def test_a_split_stops_every_source_and_the_answer_mends_it(through, ratio, answer):
    with pytest.raises(InputError, match=f"2015-10-12={answer};"):
        through(split(ratio))
    same(through(split(ratio), stock_splits=f"2015-10-12={answer}"), TRUE)


def test_a_crash_by_a_splits_ratio_is_told_by_its_volume_and_named(through):
    crash = scaled([200], ["volume"], 30, scaled(slice(200), PRICES, 4))
    bars = through(crash)
    same(bars, crash)
    assert f"{crash.close.pct_change()[DAY]:.0%} on 2015-10-12" in notes(bars)


def test_a_level_that_does_not_last_is_no_split():
    squeeze = scaled([200, 201], PRICES, 2)
    same(load_prices(squeeze), squeeze)


def test_an_open_in_pounds_among_pence_is_blanked(through):
    bars = through(scaled([200], ["open", "low"], 0.01))
    same(bars, scaled([200], ["open", "low"], np.nan))
    assert "bad open, high or low of 1 bar: 2015-10-12" in notes(bars)


@pytest.mark.parametrize(("field", "factor"), [("open", 0.8), ("open", 1.08), ("high", 3), ("low", 100)])
def test_only_the_bad_field_is_blanked(field, factor):
    same(load_prices(scaled([200], [field], factor)), scaled([200], [field], np.nan))


@pytest.mark.parametrize(
    ("rows", "columns", "factor"),
    [([200], PRICES, 2), ([200], ["close"], 0.7), ([200, 201, 202], PRICES, 0.01), ([200, 202], PRICES, 100)],
)
def test_bad_bars_are_dropped_and_earlier_history_stays(through, rows, columns, factor):
    bars = through(scaled(rows, columns, factor))
    same(bars, TRUE.drop(TRUE.index[rows]))
    assert f"Dropped {len(rows)} bar" in notes(bars)


def test_a_spike_on_heavy_volume_is_real():
    spike = scaled([200], ["volume"], 50, scaled([200], PRICES, 2))
    same(load_prices(spike), spike)


def test_a_last_close_in_the_wrong_unit_stops():
    with pytest.raises(InputError, match="last bar is a bad print"):
        load_prices(scaled([299], ["close", "high"], 100))


def test_a_range_that_follows_its_close_is_left_out(through):
    whole_days = TRUE.assign(high=np.fmax(TRUE.high, TRUE.open.shift(-1)))
    whole_days["low"] = np.fmin(TRUE.low, TRUE.open.shift(-1))
    bars = through(whole_days.assign(close=TRUE.open))
    assert bars[["open", "high", "low"]].isna().all(axis=None)
    assert bars.close.tolist() == TRUE.open.tolist()


def test_real_currency_bars_lose_their_range_without_their_name(data):
    bars = load_prices(pd.read_csv(data / "universe" / "EURUSD=X.csv"))
    assert bars["2010-09":].high.isna().all()
    assert bars[:"2007"].high.notna().all()


def test_heikin_ashi_candles_stop(through):
    close = TRUE[PRICES].mean(axis=1)
    candles = TRUE.assign(close=close, open=close.shift().fillna(100).ewm(alpha=0.5, adjust=False).mean())
    candles = candles.assign(high=candles[PRICES].max(axis=1), low=candles[PRICES].min(axis=1))
    with pytest.raises(InputError, match="Heikin-Ashi"):
        through(candles.round(2))


def repeating(bars):
    bars = bars.assign(open=bars.close.shift())
    return bars.assign(high=bars[PRICES].max(axis=1), low=bars[PRICES].min(axis=1))


def test_opens_that_repeat_the_last_close_are_left_out(through):
    bars = through(pd.concat([repeating(TRUE)[:200], TRUE[200:]]))
    assert bars.open.isna().tolist() == [True] * 200 + [False] * 100
    assert "fill at the close" in notes(bars)


@pytest.mark.parametrize("freq", ["D", "h"])
def test_a_market_that_never_closes_keeps_its_opens(freq):
    bars = repeating(random_bars(300, freq=freq))
    same(load_prices(bars), bars)


def test_sparse_first_days_are_daily_bars_all_the_same():
    rows = np.cumsum([3, 9, 1, 14, 5, 4, 22, 6, 2, 7, 11, 5, 3, 8, 16, 4, 6, 1, 9, 7])
    bars = load_prices(pd.concat([TRUE.iloc[rows], TRUE[150:]]))
    assert infer_interval(bars.index.as_unit("s").asi8.tolist()) == "1d"


def test_first_bars_unlike_the_rest_stop():
    mixed = pd.concat([TRUE[:100:5], TRUE[100:]])
    with pytest.raises(InputError, match=r"begins with 1wk bars.* interval 1d"):
        load_prices(mixed)
    same(load_prices(mixed, interval="1d"), mixed)


def test_a_long_hole_is_named(through):
    assert "between 2015-05-22 and 2015-10-12, 143 days" in notes(through(TRUE.drop(TRUE.index[100:200])))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_todays_bar_is_dropped_from_a_frame_unless_it_is_asked_for(load, zone):
    today = pd.Timestamp.now(zone).normalize()
    frame = TRUE.set_axis(pd.date_range(end=today, periods=300, name="date"))
    assert len(bars := load_prices(frame)) == 299
    assert "unfinished" in notes(bars)
    assert len(load_prices(load_prices(frame, end=today.date()))) == 300
    if zone is None:
        assert len(bars := load(frame.to_csv())) == 300
        assert "unfinished" in notes(bars)


@pytest.mark.parametrize("seed", range(3))
def test_made_up_bars_pass_unchanged(seed):
    for bars in (
        random_bars(2000, seed, volatility=0.03),
        predictable_bars(2000, seed),
        planted_bars("linear", 2000, seed)[0],
        planted_bars("none", 2000, seed, freq="5min")[0],
    ):
        loaded = load_prices(bars)
        assert (digest(loaded), loaded.attrs["repairs"]) == (digest(bars), [])


def damaged(seed):
    rng, bars = np.random.default_rng(seed), random_bars(300, seed)
    bars = pd.concat([repeating(bars)[:60], bars[60:]])
    for row in rng.integers(5, 290, 12):
        rows = [[row], [row, row + 1], slice(row, None)][rng.integers(3)]
        columns = [PRICES, ["open"], ["low"]][rng.integers(3)] if isinstance(rows, list) else PRICES
        bars = scaled(rows, columns, rng.choice([0.01, 0.5, 0.7, 1.3, 2, 100]), bars)
    return bars


@pytest.mark.parametrize("interval", [None, "1wk"])
@pytest.mark.parametrize("seed", range(6))
def test_loaded_bars_load_as_themselves_whole_or_cut_short(load, seed, interval):
    bars = load_prices(damaged(seed), stock_splits="none", interval=interval)
    assert notes(load_prices(bars)) == notes(bars)
    for cut in (bars, *(bars[:row] for row in np.random.default_rng(seed).integers(2, len(bars), 4))):
        assert digest(load_prices(cut)) == digest(load(as_csv(cut).decode(), **AS_WRITTEN)) == digest(cut)


@pytest.mark.parametrize("seed", range(6))
def test_later_bars_only_ever_remove_an_earlier_price(seed):
    whole = load_prices(damaged(seed), stock_splits="none")
    for row in np.random.default_rng(seed).integers(2, 300, 4):
        early = load_prices(damaged(seed)[:row], stock_splits="none")
        known = whole[: early.index[-1]]
        assert (known.isna() | (known == damaged(seed).loc[known.index])).all(axis=None)
        assert known.index.isin(early.index).all()


def test_a_named_split_is_applied_once_however_often_bars_are_handed_on():
    settings = Settings(stock_splits="2015-10-12=1.05")
    bars = as_bars(as_bars(split(1.05), settings), settings)
    same(bars.round({"volume": 0}), TRUE)
    assert bars.attrs["repairs"] == ["Adjusted for a 1.05-for-1 split on 2015-10-12."]


def test_loaded_bars_that_were_changed_are_judged_again():
    with pytest.raises(InputError, match="2-for-1"):
        load_prices(scaled(slice(200), PRICES, 2, load_prices(TRUE)))


def test_sparse_first_minutes_are_noted():
    minutes = random_bars(300, freq="min")
    assert "begins with 2m bars, but most of its bars are 1m" in notes(
        load_prices(minutes.drop(minutes.index[1:60:2]))
    )


def test_the_sources_own_close_is_remembered(home):
    traded = scaled(slice(200), PRICES, 1.02).assign(adj_close=TRUE.close)
    with fake.fake_yahoo({"ACME": traded}):
        for bars in (load_prices(traded), load_prices("ACME")):
            weeks = load_prices(bars[100:], interval="1wk")
            np.testing.assert_allclose(weeks.close, TRUE.close[weeks.index])
            np.testing.assert_allclose(unadjusted_close(weeks), traded.close[weeks.index])
    assert unadjusted_close(TRUE).equals(TRUE.close)


def test_the_real_crashes_and_splits_of_the_corpus_are_told_apart(corpus):
    assert "-75% on 2019-06-13" in notes(load_prices(corpus / "SVRA.csv"))
    assert "-50% on 2014-05-07" in notes(load_prices(corpus / "CORT.csv"))
    assert "-47% on 2012-11-16" in notes(load_prices(corpus / "DVAX.csv"))
    for name, answer in (("DRIO", "2019-11-18=1:2"), ("XRTX", "2023-11-10=9")):
        with pytest.raises(InputError, match=answer):
            load_prices(corpus / f"{name}.csv")
    traded = load_prices(pd.read_csv(corpus / "HNRG.csv").query("Volume > 0"))
    assert infer_interval(traded.index.as_unit("s").asi8.tolist()) == "1d"
