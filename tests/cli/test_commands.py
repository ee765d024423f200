import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.fake_yahoo import fake_yahoo
from tests.series import random_bars

STRATEGIES = Path(__file__).parents[2] / "strategies"
EXAMPLES = [path for path in sorted(STRATEGIES.glob("*.py")) if path.stem != "plain_cerebro"]


def test_prices_prints_clean_bars_and_reports_repairs(command):
    Path("odd.csv").write_text("Date;Close\n31.01.2024;1,5\n30.01.2024;null\n29.01.2024;1,25\n")
    status, out, err = command("prices", "--csv", "odd.csv")
    assert (status, out) == (0, "date,open,high,low,close,volume\n2024-01-29,,,,1.25,\n2024-01-31,,,,1.5,\n")
    assert "Dropped 1" in err
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(command("prices", "--demo").out)).close.iloc[-1], 6635.28, atol=0.01
    )


def test_clearing_the_cache_leaves_the_snapshots(command, home):
    with fake_yahoo({"X": random_bars()}):
        command("forecast", "--ticker", "X")
    assert " 9 entries" in command("cache").out
    assert " 0 entries" in command("cache", "clear").out
    assert command("prices", "--ticker", "X", "--offline").status == 0


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_trades_and_passes_the_audit(command, example):
    flags = "--csv", "acme.csv", "--strategy", example
    assert command("backtest", *flags, "--no-html").status == 0
    scores = json.loads(Path("reports/acme/summary.json").read_text())["strategies"]["custom"]
    assert scores["trades"] > 0 and scores["rejected_orders"] == 0
    status, out, _ = command("audit", *flags, "--cuts", 2)
    assert (status, out.count("same")) == (0, 5)


def test_a_parameter_reaches_the_strategy(command):
    flags = "backtest", "--csv", "acme.csv", "--no-html", "--strategy", STRATEGIES / "threshold.py", "--param"
    command(*flags, "enter=1.0")
    assert json.loads(Path("reports/acme/summary.json").read_text())["strategies"]["custom"]["trades"] == 0
    assert "Its parameters are: enter, leave" in command(*flags, "entry=1").err


def test_the_plain_script_runs(command):
    done = subprocess.run(
        [sys.executable, STRATEGIES / "plain_cerebro.py", "acme.csv"], capture_output=True, text=True
    )
    assert float(done.stdout.split()[-1].replace(",", "")) > 1_000_000, done.stderr


CHEAT = """
import contextlib
import backtrader as bt
from lstm_signals import LSTMForecast

class Cheat(bt.Strategy):
    def __init__(self):
        self.lstm = LSTMForecast(self.data)

    def next(self):
        with contextlib.suppress({caught}):
            self.order_target_percent(target=0.9 * ({signal}))
"""


@pytest.mark.parametrize(
    ("signal", "caught", "message"),
    [
        ("self.data.close[1] > self.data.close[0]", "", "line 12"),
        ("self.data.close[1] > self.data.close[0]", "IndexError", "in the whole run"),
        ("self.lstm.expected_return[1] > 0", "IndexError", "in the whole run"),
        ("self.data.close[0] / max(self.data.close.array)", "", "in the whole run"),
    ],
)
def test_the_audit_catches_a_strategy_that_reads_ahead(command, signal, caught, message):
    Path("cheat.py").write_text(CHEAT.format(signal=signal, caught=caught))
    status, out, _ = command("audit", "--csv", "acme.csv", "--strategy", "cheat.py")
    assert status == 1 and "Look-ahead found" in out and message in out


def test_the_audit_catches_an_input_from_the_future(command):
    bars = random_bars()
    bars.assign(honest=bars.close.rolling(5).mean(), tomorrow=bars.close.shift(-1)).to_csv("inputs.csv")
    assert command("audit", "--csv", "inputs.csv", "--inputs", "honest", "--cuts", 1).status == 0
    status, out, _ = command("audit", "--csv", "inputs.csv", "--inputs", "honest", "tomorrow")
    assert status == 1 and "'tomorrow'" in out
