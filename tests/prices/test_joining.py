import numpy as np
import pandas as pd
import pytest

from lstm_signals import InputError
from lstm_signals.prices import digest, load_prices, to_csv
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
            digest(load(to_csv(bars), inputs=name)) == digest(load_prices(bars, inputs=name)) == digest(bars)
        )


@pytest.mark.parametrize(
    ("name", "message"), [("QQQ.csv:close", "no file QQQ"), ("SPY.csv:x", "no column 'x'")]
)
def test_a_missing_file_or_column_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load_prices(OURS, inputs=name)
