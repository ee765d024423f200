import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """Keeps tests out of the user's cache, and lets them reuse each other's refits."""
    os.environ["LSTM_SIGNALS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty cache and snapshot folder."""
    monkeypatch.setenv("LSTM_SIGNALS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def data():
    """The folder of real prices, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def fits(monkeypatch):
    """Grows by one for each refit that is really trained."""
    from lstm_signals.forecasting.models.lstm import training

    trained, refit = [], training.refit
    monkeypatch.setattr(training, "refit", lambda *arguments: trained.append(1) or refit(*arguments))
    return trained
