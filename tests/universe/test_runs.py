"""Whole runs of several tickers, from Python and from the command, here and on a cluster."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import backtrader as bt
import pandas as pd
import pytest

from lstm_signals import (
    InputError,
    LSTMForecast,
    LSTMPortfolio,
    LSTMSignalsError,
    Settings,
    run_backtest,
    run_universe,
)
from lstm_signals.cli import main
from lstm_signals.universe import study
from lstm_signals.workers import open_workers
from tests.series import random_bars

SETTINGS = Settings(warm_up=30, networks=1, html=False, workers=1)
FLAGS = ["--warm-up", "30", "--networks", "1", "--workers", "1"]
FRAMES = {name: random_bars(90, seed) for seed, name in enumerate(["A", "B", "=C<i>/", "screen.csv"])}
STRATEGY = """
import backtrader as bt
class Once(bt.Strategy):
    def nextstart(self):
        self.buy(size=7)
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def prices(tmp_path):
    (folder := tmp_path / "prices").mkdir()
    for seed, name in enumerate("ABC"):
        random_bars(90, seed).to_csv(folder / f"{name}.csv")
    return folder


def test_a_ticker_gets_its_own_backtest_and_a_failure_stops_no_other(tmp_path):
    result = run_universe(
        FRAMES | {"short": random_bars(25), "weekly": random_bars(90, freq="W"), "odd": 3}, SETTINGS
    )
    assert list(result.failures) == ["odd", "short", "weekly"]
    assert result.screen["status"].tolist() == ["ok"] * 4 + ["failed"] * 3
    assert result.screen["p_corrected"].iloc[0] == min(1, 7 * result.screen["p_value"].min())
    assert list(result.returns) == ["lstm", "no_network", "sma_cross", "ema_cross", "equal_weight"]

    saved, alone = contents(result.save(tmp_path)), run_backtest(FRAMES["B"], SETTINGS).files()
    for name in ("forecasts.csv", "returns.csv", "fills.csv"):
        assert saved[f"B{os.sep}{name}"] == alone[name]
    assert b"'=C<i>/" in saved["screen.csv"]
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 4

    run_universe({name: FRAMES[name] for name in "AB"}, SETTINGS).save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["A", "B"]


def test_in_a_large_run_the_tickers_own_accounts_come_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "MOST_REPORTS", 3)
    full, brief = (
        run_universe(FRAMES, SETTINGS, pooled=True, ticker_reports=asked) for asked in (True, False)
    )
    assert brief.returns.equals(full.returns) and brief.screen["sharpe"].isna().all()
    pd.testing.assert_frame_equal(
        brief.screen.dropna(axis=1), full.screen[brief.screen.dropna(axis=1).columns]
    )
    assert [sum(path.is_dir() for path in one.save(tmp_path).iterdir()) for one in (full, brief)] == [4, 0]
    with pytest.raises(InputError, match="does not use rebalance_band"):
        run_universe(FRAMES, SETTINGS, rebalance_band=0.3)


def test_the_portfolio_class_takes_its_own_settings_as_parameters_and_is_the_lstm_row():
    returns = run_universe(FRAMES, SETTINGS, pooled=True, strategy=LSTMPortfolio, param={"top": "1"}).returns
    one = run_universe(FRAMES, SETTINGS, pooled=True, top=1).returns["lstm"]
    pd.testing.assert_series_equal(returns["custom"], one, check_names=False)


def test_a_long_table_and_the_saved_settings_give_the_same_run(tmp_path):
    first = run_universe(FRAMES, SETTINGS, pooled=True)
    table = pd.concat(dict(reversed(FRAMES.items())), names=["ticker"]).reset_index()
    again = run_universe(settings=first.save(tmp_path) / "settings.toml", workers=1)
    for other in (again, run_universe(table, SETTINGS, pooled=True)):
        assert other.summary == first.summary


def test_a_pooled_strategy_gets_named_feeds_and_their_pooled_forecasts():
    seen = {}

    class Reader(bt.Strategy):
        def __init__(self):
            self.lstms = {data._name: LSTMForecast(data) for data in self.datas}

        def next(self):
            seen.update({name: lstm.forecast[0] for name, lstm in self.lstms.items()})

    frames = FRAMES | {"late": random_bars(50, 8, start="2015-03-02"), "short": random_bars(9)}
    result = run_universe(frames, SETTINGS, pooled=True, strategy=Reader)
    assert seen == result.screen["forecast"].dropna().to_dict()
    assert list(result.failures) == ["short"]
    assert "custom" in result.returns
    assert "placed no order before 2015-04-10" in result.verdict.text


def test_the_command_writes_the_pages_and_exits_3_for_a_failed_ticker(prices, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(study, "SHARE_CHARTS_ABOVE", 2)
    (prices / "broken&amp.csv").write_text("no prices here")
    out = tmp_path / "run"
    assert main(["backtest", "--csv", str(prices), "--out", str(out), *FLAGS]) == 3
    printed, page = capsys.readouterr(), (out / "report.html").read_text(encoding="utf-8")
    assert "Error: broken&amp:" in printed.err
    assert "Equal weight" in printed.out
    for text in ("survivorship bias", 'href="./A/report.html"', "broken&amp;amp", 'id="quantiles-chart"'):
        assert text in page
    assert b"Equal weight" in (out / "tearsheet.html").read_bytes()
    assert not (out / "A" / "tearsheet.html").exists()
    assert (out / "A" / "report.html").stat().st_size < 1e6 < (out / "plotly.min.js").stat().st_size


def test_the_latest_pooled_forecasts_are_those_of_the_backtest(prices, capsys):
    assert main(["forecast", "--csv", str(prices), "--pooled", "--json", "--top", "2", *FLAGS]) == 0
    latest = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("ticker")
    screen = run_universe(settings=SETTINGS, csv=prices, pooled=True).screen
    assert latest["forecast"].to_dict() == screen["forecast"].to_dict()
    assert (latest["portfolio_weight"] > 0).sum() == 2


@pytest.mark.parametrize(
    ("frames", "changes", "message"),
    [
        (FRAMES, {"save_model": "model"}, "Add pooled"),
        (FRAMES, {"forecasts": "mine.csv"}, "one series"),
        (FRAMES, {"tearsheets": "raw_sign"}, "the strategies are"),
        (FRAMES, {"scheduler": "no such://address"}, "No Dask scheduler"),
        ({"a": FRAMES["A"], "A": FRAMES["A"]}, {}, "name of its own"),
        ({"A": None, "B": None}, {}, "All 2 tickers failed"),
        ({}, {}, "at least one"),
    ],
)
def test_what_cannot_be_run_is_refused(frames, changes, message):
    with pytest.raises(InputError, match=message):
        run_universe(frames, SETTINGS, **changes)


def test_a_script_with_no_main_guard_gets_the_same_files_from_two_processes(prices, tmp_path):
    run_universe(settings=SETTINGS, csv=prices).save(tmp_path / "one")
    (script := tmp_path / "script.py").write_text(
        "from lstm_signals import run_universe\n"
        "print('began')\n"
        f"run_universe(csv={str(prices)!r}, warm_up=30, networks=1, html=False, workers=2).save('two')\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ("began\n", "")
    assert contents(tmp_path / "two") == contents(tmp_path / "one")


def test_a_worker_that_dies_is_a_short_error():
    with open_workers(Settings(workers=2), 2) as workers, pytest.raises(LSTMSignalsError, match="were lost"):
        dict(workers.run({0: lambda: os._exit(1)}))


def test_a_scheduler_that_does_not_answer_is_a_short_error(monkeypatch):
    monkeypatch.setattr("lstm_signals.workers.CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_universe(FRAMES, SETTINGS, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers, each with a folder and a cache of its own."""
    distributed, processes = pytest.importorskip("distributed"), []

    def start(*arguments):
        (home := tmp_path / f"machine-{len(processes)}").mkdir()
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"LSTM_SIGNALS_HOME": str(home)}
        processes.append(subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", file := str(tmp_path / "scheduler.json"))
        with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            for _ in range(2):
                start("worker", client.scheduler.address, "--nthreads", "1", "--no-nanny")
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_files(cluster, tmp_path):
    client, workers = cluster
    (strategy := tmp_path / "once.py").write_text(STRATEGY)
    frames = FRAMES | {name: random_bars(90, seed) for seed, name in enumerate("EFGH", 4)}
    run_universe(frames, SETTINGS, strategy=strategy).save(tmp_path / "local")
    busy = []

    def interfere(done, total):
        strategy.unlink(missing_ok=True)  # the workers must make do with what they are sent
        if done == 1 and not busy:
            busy.extend(map(len, client.processing().values()))
            workers[0].kill()

    result = run_universe(
        frames,
        SETTINGS,
        strategy=strategy,
        scheduler=client.scheduler.address,
        stages=lambda stage: contextlib.nullcontext(interfere),
    )
    assert len(busy) == 2 and min(busy) > 0
    assert len(client.nthreads()) == 1
    assert contents(result.save(tmp_path / "cluster")) == contents(tmp_path / "local")


OWN_MODELS = """
from sklearn.linear_model import Ridge
ridge = Ridge(alpha=100)
class Broken(Ridge):
    def fit(self, *arguments, **keywords):
        return 1 / 0
broken = Broken()
"""
REMEMBERS = """
import lstm_signals
class Remembers(Ridge):
    def predict(self, rows):  # what it has seen in one run changes the next
        lstm_signals.seen = vars(lstm_signals).get("seen", 0) + 1e-3
        return super().predict(rows) + lstm_signals.seen
remembers = Remembers()
"""


@pytest.mark.parametrize("pooled", [False, True])
def test_a_forecaster_has_its_rows_account_and_verdict_beside_the_lstms(pooled, tmp_path):
    (file := tmp_path / "mine.py").write_text(OWN_MODELS)
    frames = {name: FRAMES[name] for name in "AB"} | {"C": random_bars(90, 7)}
    result = run_universe(frames, SETTINGS, pooled=pooled, forecaster=f"{file}:ridge")
    assert "ridge" in {*result.returns} & {*result.rank_scores.index} & {*result.verdict.outside}
    assert result.returns["lstm"].equals(run_universe(frames, SETTINGS, pooled=pooled).returns["lstm"])
    own = json.loads((result.save(tmp_path / "run") / "A" / "summary.json").read_text())
    assert all("ridge" in own[table] for table in ("forecast", "volatility", "strategies"))
    assert own["forecast"]["ridge"]["rmse"] != own["forecast"]["lstm"]["rmse"]
    with pytest.raises(InputError, match=r"^mine.py, line 6: ZeroDivisionError"):
        run_universe(frames, SETTINGS, pooled=pooled, forecaster=f"{file}:broken")


def test_a_fault_in_a_strategy_is_not_a_ticker_that_failed():
    class Faulty(bt.Strategy):
        def next(self):
            assert self.data._name != "B"

    with pytest.raises(AssertionError):
        run_universe(FRAMES, SETTINGS, strategy=Faulty)


def test_the_audit_checks_a_forecaster_too(prices, tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(OWN_MODELS + REMEMBERS)
    command = ["audit", "--csv", str(prices / "A.csv"), *FLAGS[:4], "--cuts", "1", "--forecaster"]
    assert [main([*command, f"{file}:{name}"]) for name in ("ridge", "remembers")] == [0, 1]
    assert "A, forecast by remembers\n  LEAK" in capsys.readouterr().out
