import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from lstm_signals import InputError, Result, Settings, load_prices, run_backtest
from lstm_signals.cli.printing import Printer
from lstm_signals.cli.terminal import print_result
from lstm_signals.forecasting.forecasts import LINES
from lstm_signals.reporting.csv_text import as_csv
from lstm_signals.reporting.result import refuse_unknown_tearsheets
from tests.evaluation.runs import WARM_UP, made_up_run
from tests.series import random_bars

BARS = random_bars(170)
HOLD = (
    "import backtrader as bt\nclass Hold(bt.Strategy):\n    def nextstart(self):\n        self.buy(size=9)\n"
)


def printed(result, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    print_result(result, Printer(Console(file=file, width=80)))
    file.seek(0)
    return file.read()


def test_the_saved_settings_repeat_the_run_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hold.py").write_text(HOLD)
    BARS.rename(columns={"close": "Kurs"}).to_csv("prices.csv", sep=";", decimal=",")
    settings = Settings(csv="prices.csv", columns="close=Kurs", decimal="comma", strategy="hold.py:Hold")
    own = {"xgb": BARS["close"] * 1.001}
    first = run_backtest(load_prices(settings=settings), settings, forecasts=own, html=False)
    saved = first.files()
    monkeypatch.chdir(first.save("run"))
    (tmp_path / "prices.csv").unlink()

    again = run_backtest(load_prices(settings="settings.toml"), "settings.toml")
    again.save(".")
    assert set(saved) == {path.name for path in (tmp_path / "run").glob("[!.]*")}
    for name in set(saved) - {"summary.json"}:
        assert (tmp_path / "run" / name).read_bytes() == saved[name], name
    assert again.summary | {"data": None} == first.summary | {"data": None}
    assert again.summary["data"]["digest"] == first.summary["data"]["digest"]


def test_forecasts_are_dated_by_the_bar_they_were_made_on():
    files = Result(made_up_run(BARS, horizon=3, html=False)).files()
    rows = pd.read_csv(io.BytesIO(files["forecasts.csv"]), parse_dates=["date", "target_date"])
    assert list(rows) == ["date", "close", *LINES, "naive", "drift", "sma", "ema", "target_date", "actual"]
    assert rows["date"].tolist() == BARS.index[WARM_UP - 1 :].tolist()
    assert rows["target_date"][:-3].tolist() == BARS.index[WARM_UP + 2 :].tolist()
    np.testing.assert_allclose(rows["actual"], [*BARS["close"][WARM_UP + 2 :], *[np.nan] * 3])


def test_the_summary_is_strict_json_and_does_not_depend_on_the_pages():
    plain, paged = (Result(made_up_run(BARS, weights={"lstm": 0}, html=html)) for html in (False, True))
    text = plain.files()["summary.json"]
    assert json.loads(text, parse_constant=pytest.fail) == plain.summary
    assert text == paged.files(tearsheet=False)["summary.json"]
    assert not [name for name in plain.files() if name.endswith(".html")]
    assert plain.summary["strategies"]["lstm"]["sharpe"] is None
    assert plain.summary["forecast"]["naive"]["hit_rate"] is None
    assert type(plain.summary["strategies"]["sma_cross"]["trades"]) is int


def test_no_cell_is_a_spreadsheet_formula():
    bars = BARS.assign(**{"@input": 1.0})
    run = made_up_run(bars, outside={"=1+1": BARS["close"] * 1.01}, inputs="@input", html=False)
    files = Result(run).files()
    for name in ("bars.csv", "forecasts.csv", "returns.csv", "fills.csv", "outside.csv"):
        cells = {cell for row in csv.reader(io.StringIO(files[name].decode())) for cell in row}
        assert cells & {"'=1+1", "'@input"}
        assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize(("freq", "text"), [("D", "A"), ("min", 'a, "b"\n'), ("250ms", "日")])
def test_a_csv_file_reads_back_as_the_frame(freq, text):
    dates = pd.date_range("1969-12-30", periods=6, freq=freq, name="date")
    numbers = {"whole": 3.0, "any": [0.1 + 0.2, -1e-300, 1e10, 123_456_789_012.5, np.nan, 7], "count": 4}
    frame = pd.DataFrame(numbers | {text: [text, np.nan] * 3, "flag": True}, dates)
    read = pd.read_csv(io.BytesIO(as_csv(frame)), index_col=0, parse_dates=True)
    pd.testing.assert_frame_equal(read, frame, check_freq=False, check_index_type=False, rtol=1e-15)


@pytest.mark.parametrize("other", [{"columns": "close=open"}, {"outside": {"xgb": BARS["close"] * 1.01}}])
def test_a_run_is_kept_if_only_its_own_copies_of_the_inputs_would_differ(tmp_path, other):
    kept = []
    for options in ({"outside": {"ridge": BARS["close"]}}, {"outside": {"ridge": BARS["close"]}} | other):
        Result(made_up_run(BARS, html=False, **options)).save(tmp_path / "KO", on_kept=kept.append)
    assert kept == [tmp_path / "KO-run1"]


def test_an_unknown_tearsheet_is_refused_before_training():
    with pytest.raises(InputError, match=r"'nope'.* no_network"):
        refuse_unknown_tearsheets(Settings(tearsheets="nope"), portfolio=False, custom=False)


def test_the_terminal_fits_80_columns_and_agrees_with_the_summary():
    result = Result(made_up_run(BARS))
    text, strategy = printed(result), result.summary["strategies"]["sma_cross"]
    row = next(line for line in text.splitlines() if line.startswith("SMA crossover")).split()
    assert max(map(len, text.splitlines())) <= 80
    assert row[2:5] == [
        f"{strategy['total_return']:+.1%}",
        f"{strategy['cagr']:+.1%}",
        f"{strategy['sharpe']:.2f}",
    ]
    said = " ".join(text.split())
    assert all(one.answer in said for one in result.verdict.findings if one.topic != "power")
    assert "5 bp a side" in said
    assert "so the forecast is just the long-run average" in said
    assert (
        f"100% long prices. The position is {result.run.ledgers['lstm'].holdings.iloc[0]:,.0f} shares" in said
    )
    assert not re.search(
        r"\bp [=<]|Clark|drift|no-change|untempered|the network|raw_return", said, re.IGNORECASE
    )
    assert "rejected" not in text


def test_the_terminal_shows_names_as_text_on_any_console():
    bars = BARS.copy()
    bars.attrs["name"] = "[bold]日\x1b[2J[/x]"
    run = made_up_run(bars, outside={"[red]:smile:": BARS["close"] * 1.01})
    run.ledgers["lstm"].rejections = {"not enough cash": 2}
    text = printed(Result(run), "ascii")
    assert "[bold]??[2J[/x]" in text
    assert "[red]:smile:" in text
    assert "2 orders rejected" in text


def test_plot_gives_any_chart_of_the_page_as_a_plotly_figure():
    result = Result(made_up_run(BARS))
    (line,) = result.plot().select_traces({"name": "LSTM"})
    np.testing.assert_allclose(line.y[1:], 100_000 * (1 + result.returns["lstm"]).cumprod())
    assert (line.y[0], list(pd.to_datetime(line.x))) == (100_000, list(BARS.index[WARM_UP - 1 :]))
    with pytest.raises(InputError, match="no chart 'pie'") as refusal:
        result.plot("pie")
    keys = str(refusal.value).split("has ")[1].strip(".").split(", ")
    assert {"position", "forecast", "skill", "volatility"} < set(keys)
    assert all(json.loads(result.plot(key).to_json())["data"] for key in keys)


def test_a_notebook_shows_the_verdict_the_equity_and_the_tables_without_scripts():
    result = Result(made_up_run(BARS))
    shown = result._repr_html_()
    assert result.verdict.headline in shown
    assert shown.count("<table") == 3
    assert "<script" not in shown
    points = re.findall('points="(.*?)"', shown)[-1].split()
    heights = [float(point.split(",")[1]) for point in points]
    assert np.corrcoef(heights[1:], result.run.ledgers["lstm"].equity)[0, 1] < -0.9999
    assert len(repr(result)) < 120


def test_scoring_and_rendering_change_no_global_state(request):
    script = """
import logging, os, random, sys, warnings
import numpy as np
from tests.evaluation.runs import made_up_run
from tests.series import random_bars

def state():
    seeds = random.getstate(), str(np.random.get_state())
    return list(warnings.filters), dict(os.environ), logging.root.handlers[:], seeds

before = state()
from lstm_signals import Result
Result(made_up_run(random_bars(100))).files(tearsheet=False)
assert state() == before
assert not {"matplotlib", "quantstats", "arch", "sklearn"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=request.config.rootpath, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
