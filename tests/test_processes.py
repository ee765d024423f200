"""Errors in child processes and workers reach the user, with their tracebacks."""

import os
from functools import partial

import pytest

from lstm_signals import InputError, LSTMSignalsError, Settings
from lstm_signals.child import Child
from lstm_signals.cli import main
from lstm_signals.workers import open_workers

SERVED = """
import os
def divide(arrays): return 1 / 0
def die(arrays): print("last words", flush=True); os._exit(1)
def echo(arrays): return arrays
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "served.py").write_text(SERVED)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(os.devnull)  # a child leaves out the first entry, the script's own folder
    yield (child := Child("served", "test"))
    child.stop()


def test_a_childs_traceback_is_shown_only_under_debug(child, monkeypatch, capsys):
    monkeypatch.setattr("lstm_signals.cli.cache.run", lambda *_: child.call("divide", {}))
    assert main(["cache"]) == 1
    assert capsys.readouterr().err == "Error: The test process failed: ZeroDivisionError: division by zero\n"
    assert main(["cache", "--debug"]) == 1
    assert 'served.py", line 3, in divide' in capsys.readouterr().err


def test_a_child_that_dies_again_is_a_clear_error(child):
    with pytest.raises(LSTMSignalsError, match=r"died twice \(status 1\): last words"):
        child.call("die", {})
    assert child.call("echo", {}) == {}


@pytest.mark.parametrize("count", [1, 2])
def test_bad_input_fails_one_task_and_a_programming_error_stops_them_all(count):
    with open_workers(Settings(workers=count), 2) as workers:
        outcomes = dict(workers.run({"good": partial(abs, -1), "bad": partial(Settings, cash=-1)}))
        assert outcomes["good"] == 1 and isinstance(outcomes["bad"], InputError)
        with pytest.raises(TypeError) as raised:
            dict(workers.run({"wrong": partial(abs, "text")}))
    assert "in _attempt" in raised.value.__notes__[0]


def test_a_message_names_flags_in_a_command_and_keywords_in_python(capsys):
    assert main(["backtest", "--demo", "--warm-up", "3"]) == 2
    assert "--warm-up cannot be" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"^warm_up cannot be"):
        Settings(warm_up=3)


@pytest.mark.parametrize(
    "arguments",
    ["forecast --no-html", "prices --seed 1", "audit --save-model m", "tune --cutoff 2018-01-01 --model m"],
)
def test_a_command_refuses_a_setting_that_it_would_not_apply(arguments, capsys):
    assert main([*arguments.split(), "--demo"]) == 2
    assert "does not use --" in capsys.readouterr().err


def test_a_network_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="GB"):
        Settings(layers="lstm:9999")
