import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from lstm_signals import InputError, Settings
from lstm_signals.prices import as_bars, digest, load_prices, sources, split_frame
from lstm_signals.reporting.csv_text import as_csv
from lstm_signals.storage import folder_name
from tests.prices.comparing import assert_same_bars
from tests.series import random_bars

A, B = random_bars(30, 1), random_bars(30, 2)[5:]
WIDE = pd.concat({"AAA": A, "BBB": B}, axis=1, names=["Ticker", "Price"], sort=True)
LONG = pd.concat({"AAA": A, "BBB ": B}, names=["Name"]).reset_index()


def loaded(loaders):
    return {name: digest(loader()) for name, loader in loaders.items()}


@pytest.mark.parametrize("table", [WIDE, WIDE.swaplevel(axis=1).sort_index(axis=1), LONG])
def test_a_table_of_many_tickers_gives_each(tmp_path, table):
    table.to_csv(path := tmp_path / "all.csv")
    expected = {"AAA": digest(A), "BBB": digest(B)}
    assert loaded(sources(Settings(csv=path))) == loaded(split_frame(table, Settings())) == expected
    assert digest(load_prices("bbb", csv=path)) == digest(B)
    with pytest.raises(InputError, match=r"AAA, BBB.*ticker"):
        load_prices(table)
    with pytest.raises(InputError, match="no CCC"):
        load_prices("CCC", csv=path)


def test_a_table_of_closes_gives_a_series_per_column(load):
    assert load("Date,KO,C,V\n2024-01-12,60,50,260\n", ticker="C")["close"].tolist() == [50]


def test_one_bad_file_in_a_folder_leaves_the_rest(tmp_path):
    A.to_csv(tmp_path / "a.csv")
    B.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "bad.csv").write_text("nothing")
    loaders = sources(Settings(csv=tmp_path))
    with pytest.raises(InputError, match=r"bad\.csv"):
        loaders.pop("bad")()
    assert loaded(loaders) == {"a": digest(A), "a-2": digest(B)}


def test_bars_pass_through_untouched():
    bars = A.copy()
    bars.attrs = {"name": "X", "source": "Y", "repairs": ["Z."], "stale": True}
    result = as_bars(bars, Settings(end="2015-01-30"))
    assert_same_bars(result, bars[:20])
    assert {name: result.attrs[name] for name in bars.attrs} == bars.attrs


def test_a_frame_keeps_its_local_dates_and_is_not_changed():
    frame = A.rename(columns=str.title).tz_localize("Asia/Tokyo")[::-1].assign(Open=0.0)
    before = frame.copy()
    assert digest(load_prices(frame)) == digest(A.assign(open=np.nan))
    assert_frame_equal(frame, before)
    assert load_prices(A["close"].rename("KO"))["close"].tolist() == A["close"].tolist()


def test_weeks_end_on_their_last_trading_day_and_an_unfinished_one_is_dropped():
    days = A[:13].drop(pd.Timestamp("2015-01-09"))
    weeks = load_prices(days, interval="1wk")
    assert list(weeks.index.day) == [8, 16]
    first = days[:4]
    expected = [first["open"].iloc[0], first["high"].max(), first["low"].min(), first["close"].iloc[3]]
    assert weeks.iloc[0].tolist() == [*expected, first["volume"].sum()]
    assert list(load_prices(days, interval="1wk", end="2015-01-09").index.day) == [8]
    assert len(load_prices(random_bars(26, freq="D"), interval="1wk")) == 3  # weekends trade here
    with pytest.raises(InputError, match="cannot be built"):
        load_prices(load_prices(A, interval="1wk"), interval="1d")


@pytest.mark.parametrize(
    ("freq", "interval", "count"),
    [
        ("B", None, 200),
        ("B", "1wk", 40),
        ("B", "1mo", 9),
        ("h", "1d", 8),
        ("bh", "4h", 75),
        ("5min", "1h", 16),
    ],
)
@pytest.mark.parametrize("columns", [slice(None), ["close"]])
def test_written_bars_load_bit_for_bit(load, freq, interval, count, columns):
    settings = {"interval": interval, "inputs": "Flow", "stock_splits": "none"}
    bars = load_prices(random_bars(200, freq=freq)[columns].assign(Flow=np.linspace(-1, 1, 200)), **settings)
    assert len(bars) == count
    assert_same_bars(load(as_csv(bars).decode(), **settings), bars)


def test_the_digest_follows_dates_and_values_only():
    assert digest(A) == digest(A.set_axis(A.index.as_unit("s")))
    assert len({digest(A), digest(A.shift(1, "D")), digest(A * (1 + 1e-15))}) == 3


def test_folder_names_are_safe_and_stay_apart():
    kept = ["^GSPC", "BRK-B", "EURUSD=X", "7203.T"]
    assert list(map(folder_name, kept)) == kept
    names = list(map(folder_name, ["A/B", "A:B", "..", "", "CON", "CON.DE", "x\x1b", "y" * 300]))
    assert len(set(names)) == 8
    assert all(name.replace("_", "").replace("-", "").isalnum() and 3 < len(name) < 100 for name in names)


def test_the_demo_loads_without_slow_imports():
    code = (
        "import sys; from lstm_signals.prices import load_prices;"
        "print(len(load_prices(demo=True)), *{'arch', 'yfinance', 'babel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["5031"]


def test_real_files_load_or_name_their_flag(data):
    stopped = {}
    for path in [
        *data.glob("exports/*"),
        *(data / "universe" / f"{name}.csv" for name in ("GME", "NVDA", "PCG")),
    ]:
        for name, loader in sources(Settings(csv=path)).items():
            try:
                assert len(loader()) > 200
            except InputError as error:
                stopped[name] = str(error)
    assert " duplicates" in stopped.pop("cryptodatadownload_BTCUSDT_d")
    assert "2000-03-20=2" in stopped.pop("unadjusted_split_alphavantage_QQQ")
    assert "2024-10-28=2" in stopped.pop("nse_india_RELIANCE")
    assert "1997-10-27=1:2 1997-11-05=2" in stopped.pop("yahoo_web_nulls_RELIANCE.NS")
    assert not stopped


@pytest.mark.parametrize("keyword", [{"horizon": 5}, {"demo": True}])
def test_a_keyword_that_would_be_ignored_is_refused(keyword):
    with pytest.raises(InputError, match=f"load_prices does not use {next(iter(keyword))}"):
        load_prices(A, **keyword)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_cell_is_not_read_as_its_name(missing):
    table = LONG.astype(object)
    table.loc[3, "Name"] = missing
    with pytest.raises(InputError, match="row 4: Name '' is empty"):
        split_frame(table, Settings())


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_bars_in_any_unit_of_time_line_up(unit):
    bars = A.set_axis(pd.date_range("2020-01-01", periods=len(A), unit=unit, name="date"))
    closes = pd.DataFrame({"early": load_prices(bars[:20])["close"], "late": load_prices(bars[10:])["close"]})
    assert list(closes.index) == list(bars.index)


@pytest.mark.parametrize("frame", [A, A.assign(open=0.0), A.assign(adj_close=A["close"] / 2), A["close"]])
def test_loaded_bars_share_nothing_with_their_frame(frame):
    given = frame.copy()
    bars = load_prices(given)
    bars.iloc[:] = 1.0
    bars["mine"] = 2.0
    assert given.equals(frame) and not given.attrs


def test_dates_beyond_the_reach_of_nanoseconds_give_no_traceback():
    assert digest(load_prices(A, stock_splits="1015-01-20=2")) == digest(A)
    with pytest.raises(InputError, match="is not a date"):
        load_prices(A.set_axis(pd.date_range("1500-01-01", periods=len(A), unit="s", name="date")))
