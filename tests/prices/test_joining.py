import numpy as np
import pandas as pd
import pytest

from lstm_signals import InputError
from lstm_signals.prices import digest, load_prices
from lstm_signals.reporting.csv_text import as_csv
from lstm_signals.settings.prices import input_from
from tests.series import random_bars

OURS, SPY = random_bars(30, 1), random_bars(30, 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SPY.rename(columns=str.title).to_csv("SPY.csv")


def test_another_files_daily_close_counts_from_the_next_day(load):
    for bars in (load(OURS.to_csv(), inputs="SPY.csv:close"), load_prices(OURS, inputs="SPY.csv:close")):
        np.testing.assert_array_equal(bars["SPY.csv:close"], SPY["close"].shift())


def test_a_holiday_repeats_the_last_value_and_any_numeric_column_serves():
    pd.DataFrame({"Rate": [1, 2, np.nan, 4]}, OURS.index[[0, 1, 2, 4]]).to_csv("rates.csv")
    bars = load_prices(OURS[:6], inputs="rates.csv:rate")
    np.testing.assert_array_equal(bars["rates.csv:rate"], [np.nan, 1, 2, 2, 2, 4])


def test_written_bars_load_without_the_other_file(load, tmp_path):
    bars = load_prices(OURS, inputs="SPY.csv:close")
    from_toml = input_from(tmp_path, "SPY.csv:close")
    assert from_toml == f"{tmp_path / 'SPY.csv'}:close"
    (tmp_path / "SPY.csv").unlink()
    for name in ("SPY.csv:close", from_toml):
        assert (
            digest(load(as_csv(bars).decode(), inputs=name))
            == digest(load_prices(bars, inputs=name))
            == digest(bars)
        )


@pytest.mark.parametrize(
    ("name", "message"), [("QQQ.csv:close", "no file QQQ"), ("SPY.csv:x", "no column 'x'")]
)
def test_a_missing_file_or_column_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load_prices(OURS, inputs=name)


def test_a_file_that_is_too_late_stops_and_one_that_ends_early_is_noted():
    with pytest.raises(InputError, match="no value before the last bar"):
        load_prices(OURS.shift(-100, "D"), inputs="SPY.csv:close")
    assert (
        "of 2015-02-13, for 10 later bars"
        in load_prices(random_bars(40), inputs="SPY.csv:close").attrs["repairs"][0]
    )


def test_intraday_files_on_different_clocks_are_joined_only_in_one_zone(load):
    hours = random_bars(30, freq="h").tz_localize("UTC")
    hours.tz_convert("America/New_York").to_csv("SPY.csv")
    paris = hours.tz_convert("Europe/Paris").to_csv()
    with pytest.raises(InputError, match=r"another clock.*timezone"):
        load(paris, inputs="SPY.csv:close")
    bars = load(paris, inputs="SPY.csv:close", timezone="Europe/Paris")
    assert bars["SPY.csv:close"][24:].tolist() == hours["close"][24:].tolist()
