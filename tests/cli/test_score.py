"""The log of forecasts only grows, and is scored in returns."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import Settings, walk_forward
from lstm_signals.evening import log
from tests.series import predictable_bars

BARS = predictable_bars(400)  # as in acme.csv
LOG = Path("log.csv")


def forecast(command, row, *flags):
    return command("forecast", "--csv", "acme.csv", "--end", BARS.index[row].date(), "--log", LOG, *flags)


def write_log(rows):
    """As `forecast --log` would have, on the evenings of these rows of a table of lines."""
    rows = rows.assign(ticker="acme", as_of=rows.index.strftime("%Y-%m-%d"), close=BARS.close)
    log.append(LOG, rows.to_dict("records"), Settings(csv="acme.csv"), "1d")


def test_a_log_gains_each_bar_once_and_keeps_its_earlier_rows(command):
    forecast(command, 390)
    first = LOG.read_bytes()
    assert forecast(command, 390).status == forecast(command, 390, "--seed", 1).status == 0
    assert LOG.read_bytes() == first
    LOG.write_bytes(first.rstrip())
    printed = json.loads(forecast(command, 391, "--json").out)[0]
    assert LOG.read_bytes().startswith(first)
    rows = pd.read_csv(LOG)
    assert rows.as_of.tolist() == ["2016-07-04", "2016-07-05"]
    assert all(
        rows[key][1] == pytest.approx(printed[key]) for key in ("close", "expected_return", "target_weight")
    )


def test_a_name_that_a_spreadsheet_would_run_stays_text_and_is_still_itself(command):
    Path("acme.csv").rename("@ES.csv")
    for _ in range(2):
        command("forecast", "--csv", "@ES.csv", "--log", LOG)
    assert pd.read_csv(LOG).ticker.tolist() == ["'@ES"]
    assert json.loads(command("score", LOG, "--json").out)["pending"] == 1


def test_a_crash_while_writing_leaves_the_log_whole(command, monkeypatch):
    def half_written(path, content):
        write(path, content[: len(content) // 2])
        raise OSError("No space left on device")

    forecast(command, 390)
    first, write = LOG.read_bytes(), Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", half_written)
    assert forecast(command, 391, "--no-cache").status == 1 and LOG.read_bytes() == first


def test_another_file_or_another_horizon_is_refused(command):
    forecast(command, 390)
    before = LOG.read_bytes(), Path("acme.csv").read_bytes()
    assert "log for --horizon 1" in forecast(command, 391, "--horizon", 2).err
    assert "does not start as a log" in forecast(command, 391, "--log", "acme.csv").err
    assert (LOG.read_bytes(), Path("acme.csv").read_bytes()) == before
    assert "Leave those flags out" in command("score", LOG, "--horizon", 2).err
    assert command("score", "acme.csv").status == 2


def test_a_score_is_in_returns_so_that_a_later_split_changes_nothing(command):
    table = walk_forward(BARS)[330:]
    write_log(table)
    BARS.assign(**{name: BARS[name] / 3 for name in ("open", "high", "low", "close")}).to_csv("acme.csv")
    record = json.loads(command("score", LOG, "--json").out)

    later = BARS.close.shift(-1)[table.index[:-1]]
    actual, table = np.log(later / BARS.close[later.index]), table[:-1]
    scores = record["scores"]
    assert scores["log"]["rmse"] == pytest.approx(np.sqrt(np.mean((actual - table.expected_return) ** 2)))
    assert scores["no_change"]["rmse"] == pytest.approx(np.sqrt(np.mean(actual**2)))
    assert scores["log"]["band_coverage"] == pytest.approx(later.between(table.lower, table.upper).mean())
    assert (scores["log"]["n"], scores["backtest"]["n"]) == (69, 330 - 125)
    assert [record[key] for key in ("pending", "late", "changed", "in_line")] == [1, 69, 0, True]
    assert "The log is in line with the backtest." in command("score", LOG).out


@pytest.mark.parametrize("fault", ["direction", "band"])
def test_a_log_that_did_worse_than_the_backtest_is_called_out(command, fault):
    table = walk_forward(BARS)[300:]
    worse = {"expected_return": -table.expected_return} if fault == "direction" else {"upper": table.forecast}
    write_log(table.assign(**worse))
    record = json.loads(command("score", LOG, "--json").out)
    assert record["in_line"] is False and (record["changed"] > 90) == (fault == "direction")


def test_a_short_log_is_too_early_and_uses_the_settings_that_it_was_made_with(command):
    for row in (397, 398):
        forecast(command, row, "--no-temper", "--horizon", 2)
    record = json.loads(command("score", LOG, "--json").out)
    assert [record[key] for key in ("rows", "pending", "changed", "in_line")] == [2, 1, 0, None]
    actual = np.log(BARS.close.iloc[399] / BARS.close.iloc[397])
    assert record["scores"]["no_change"]["rmse"] == pytest.approx(abs(actual))
    assert json.loads(command("score", LOG, "--json", "--temper").out)["changed"] > 0
    assert command("score", LOG, "--end", BARS.index[397].date()).status == 0
