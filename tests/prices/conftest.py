from pathlib import Path

import pytest

from lstm_signals.prices import load_prices


@pytest.fixture
def load(tmp_path):
    """Writes text or bytes to prices.csv, and loads it."""

    def write_and_load(content, **settings):
        path = tmp_path / "prices.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_prices(csv=path, **settings)

    return write_and_load


@pytest.fixture
def corpus():
    """The folder of the pretraining corpus, which is not part of the project."""
    folder = Path(__file__).resolve().parents[3] / "corpus" / "data"
    if not folder.is_dir():
        pytest.skip("../corpus/data is absent")
    return folder
