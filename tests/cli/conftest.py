from typing import NamedTuple

import pytest

from lstm_signals.cli import main
from tests.series import predictable_bars


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `lstm-signals` in this process, in an empty folder that has `acme.csv`."""
    monkeypatch.chdir(tmp_path)
    predictable_bars(400).to_csv("acme.csv")
    return lambda *arguments: Finished(main([str(argument) for argument in arguments]), *capsys.readouterr())
