import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import load_prices, walk_forward
from lstm_signals.forecasting.models.lstm.process import WORKER
from tests.fake_yahoo import NO_NETWORK, fake_yahoo
from tests.series import random_bars

BACKTEST = [sys.executable, "-m", "lstm_signals.backtest"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_main_job_writes_its_folder_and_prints_no_noise(command, home):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*BACKTEST, "--csv", "acme.csv"], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Training"]
    tables = {"forecasts.csv", "returns.csv", "fills.csv", "bars.csv", "settings.toml", "summary.json"}
    assert set(contents("reports/acme")) >= {"report.html", "tearsheet.html", *tables}
    for scores in summary("reports/acme")["strategies"].values():
        assert f"{scores['sharpe']:.2f}" in done.stdout
    table, written = (
        walk_forward(load_prices(csv="acme.csv")).dropna(),
        pd.read_csv("reports/acme/forecasts.csv"),
    )
    np.testing.assert_allclose(written[table.columns], table, rtol=1e-9, atol=1e-12)


def test_a_runs_settings_repeat_it(command):
    flags = "--commission-bps", 7, "--allow-short", "--sma-cross", 5, 30, "--test-start", "2015-10-01"
    assert command("backtest", "--csv", "acme.csv", "--no-html", "--out", "one", *flags).status == 0
    Path("acme.csv").unlink()
    assert command("backtest", "--config", "one/settings.toml", "--out", "two").status == 0
    one, two = contents("one"), contents("two")
    assert all(
        one[name] == two[name] for name in ("forecasts.csv", "returns.csv", "fills.csv", "settings.toml")
    )


def test_without_out_an_earlier_run_with_other_settings_is_kept_for_compare(command):
    flags = "backtest", "--csv", "acme.csv", "--no-html"
    command(*flags)
    first = contents("reports/acme")
    for more in (["--workers", 1], ["--out", "reports/acme", "--cash", 5000], ["--out", "reports/acme"]):
        assert "kept" not in command(*flags, *more).out
    said = command(*flags, "--commission-bps", 9).out
    assert "is kept in reports/acme-run1" in said
    assert contents("reports/acme-run1") == first
    assert "acme: commission_bps 9" in command(*said.splitlines()[-1].split()[1:]).out


def test_other_prices_on_a_runs_settings_are_checked_for_splits_again(command):
    command("backtest", "--csv", "acme.csv", "--no-html", "--out", "one")
    bars = random_bars()
    bars.iloc[:200, :4] *= 2
    bars.to_csv("split.csv")
    assert "--stock-splits" in command("backtest", "--config", "one/settings.toml", "--csv", "split.csv").err


def test_a_ticker_runs_through_yfinance(command, data, home):
    with fake_yahoo({"TSLA": data / "yahoo" / "TSLA_1d_full.json"}):
        assert command("backtest", "--ticker", "TSLA", "--no-html").status == 0
    scores = summary("reports/TSLA")["forecast"]["lstm"]
    assert scores["n"] > 3000 and 0.997 < scores["rmse_vs_naive"] < 1.003


def test_without_a_network_a_ticker_points_to_the_other_sources(command, home):
    with fake_yahoo({}) as yahoo:
        yahoo.outage = NO_NETWORK
        status, out, err = command("backtest", "--ticker", "TSLA")
    assert (status, out) == (1, "") and "--csv" in err and "--demo" in err
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("flags", "scored"),
    [(["--start", "2009-01-01", "--interval", "1mo"], 84), (["--start", "2018-01-01"], 125)],
)
def test_ten_years_of_months_and_one_year_of_days_run_under_defaults(command, flags, scored):
    assert command("backtest", "--demo", "--no-html", *flags).status == 0
    assert summary("reports/NASDAQ")["forecast"]["lstm"]["n"] == scored


def test_a_preset_says_its_date_or_how_many_fits_it_will_take(command):
    flags = "backtest", "--csv", "acme.csv", "--no-html", "--preset", "short-64", "--epochs", 2
    assert "before 2016-05-21" in command(*flags).err
    assert "3 fits of 2 epochs" in command(*flags, "--refit", 100).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --ticker, --csv or --demo"),
        (["--csv", "absent.csv"], "absent.csv"),
        (["--demo", "--cash", "lots"], "--cash cannot be 'lots'"),
        (["--demo", "--refit", "daily"], "--refit cannot be 'daily'"),
        (["--demo", "--start", "2018-09-01"], "needs 126"),
        (["--demo", "--comission", "1"], "unrecognized arguments"),
        (["--demo", "--holdout", "2030-01-01"], "the bars end on 2018-12-31"),
        (["--demo", "--config", "acme.csv"], "Cannot read settings"),
        (["--demo", "--strategy", "absent.py"], "no such Python file"),
        (["--demo", "--top", "3"], "A backtest of one ticker does not use --top"),
        (["--demo", "--param", "fast=3"], "--param sets parameters of --strategy"),
        (["--demo", "--out", "acme.csv"], "acme.csv"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, flags, message):
    status, out, err = command("backtest", "--no-html", *flags)
    assert (status, out) == (2, "") and message in err.splitlines()[-1]


def test_a_run_killed_at_random_moments_ends_with_the_files_of_an_undisturbed_one(command, home):
    random_bars(1200).to_csv("long.csv")
    flags = ["--csv", "long.csv", "--no-html"]
    command("backtest", *flags, "--out", "calm", "--no-cache")
    rng = random.Random(0)
    for entries in sorted(rng.sample(range(3, 40), 3)):  # the whole run caches 51
        with subprocess.Popen([*BACKTEST, *flags, "--out", "killed"], stdout=subprocess.DEVNULL) as process:
            while len(list(home.glob("cache/refits/*/*"))) < entries and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.random() / 50)
            process.kill()
        assert process.returncode != 0
    command("backtest", *flags, "--out", "killed")
    calm, killed = contents("calm"), contents("killed")
    assert calm.pop("settings.toml").replace(b"cache = false", b"cache = true") == killed.pop("settings.toml")
    assert calm.keys() == killed.keys()
    assert all(calm[name] == killed[name] for name in calm if not name.startswith("."))


def test_help_and_the_package_import_nothing_slow():
    code = (
        "import sys, lstm_signals.cli; lstm_signals.cli.main(['backtest', '--nonsense']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "pydantic" in loaded and not {"numpy", "pandas", "backtrader", "rich"} & set(loaded)


def test_a_repeated_pooled_run_does_not_start_tensorflow(command, home, monkeypatch):
    random_bars(400).to_csv("other.csv")
    flags = "backtest", "--csv", "acme.csv", "other.csv", "--pooled", "--no-html", "--workers", 1
    assert command(*flags).status == 0
    monkeypatch.setattr(WORKER, "start", lambda: pytest.fail("TensorFlow was asked for"))
    assert command(*flags, "--commission-bps", 9).status == 0
