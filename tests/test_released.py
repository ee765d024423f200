"""What earlier releases stored still opens. The files in released/ are never changed."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from lstm_signals import Settings, load_prices, walk_forward
from lstm_signals.cli import main
from tests.series import RELEASED


@pytest.mark.parametrize("model", ["default-model", "preset-model"])
def test_a_saved_model_gives_the_same_raw_return(model):
    expected = pd.read_csv(RELEASED / "raw_return.csv", index_col=0, parse_dates=True)[model].dropna()
    found = walk_forward(load_prices(csv=RELEASED / "bars.csv"), model=RELEASED / model).raw_return.dropna()
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["run", "tickers"])
def test_a_run_folder_repeats_itself_in_place(name, tmp_path):
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    assert main(["backtest", "--config", str(folder / "settings.toml"), "--out", str(folder)]) == 0
    before, after = (json.loads((place / "summary.json").read_text()) for place in (RELEASED / name, folder))
    assert before.keys() <= after.keys() and before["strategies"].keys() <= after["strategies"].keys()
    assert before["trading"].items() <= after["trading"].items()


def test_a_tuning_folders_settings_open():
    settings = Settings.from_toml(RELEASED / "tuning" / "settings.toml")
    assert (settings.demo, str(settings.test_start)) == (True, "2018-10-15")


def test_a_snapshot_opens(home):
    shutil.copytree(RELEASED / "snapshots", home / "snapshots")
    bars = load_prices("ACME", offline=True)
    np.testing.assert_allclose(bars, load_prices(csv=RELEASED / "bars.csv")[:170], rtol=1e-9)
