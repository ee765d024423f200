import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from lstm_signals import InputError
from lstm_signals.reporting import folder

OLD = {"summary.json": b"old", "bars.csv": b"same", "report.html": b"old page"}
NEW = {"summary.json": b"new", "bars.csv": b"same", "fills.csv": b"new fills"}

# Forks a writer for each step, which dies just before that change to the disk.
KILLED = f"""
import itertools, os, sys
from lstm_signals.reporting import folder

for step in itertools.count():
    out = os.path.join(sys.argv[1], str(step), "run")
    folder.write(out, {OLD})
    if sys.argv[2]:
        open(os.path.join(out, sys.argv[2]), "x").close()
    if not os.fork():
        changes, count = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link"), itertools.count()
        def die(event, arguments):
            if event in changes and next(count) == step:
                os._exit(9)
        sys.addaudithook(die)
        folder.write(out, {NEW})
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def files(place):
    return {path.name: path.read_bytes() for path in place.iterdir() if not path.name.startswith(".")}


def tree(place):
    return {path.relative_to(place): path.is_file() and path.read_bytes() for path in place.rglob("*")}


def test_a_run_replaces_the_earlier_one_and_leaves_the_users_files(tmp_path):
    folder.write(tmp_path, OLD)
    folder.write(tmp_path / "TSLA", OLD)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    folder.write(tmp_path, NEW)
    assert files(tmp_path / "TSLA") == OLD
    folder.remove(tmp_path / "TSLA")
    assert files(tmp_path) == NEW | {"notes.txt": b"mine"}


@pytest.mark.parametrize("earlier", [{}, OLD])
def test_a_users_file_with_one_of_our_names_is_refused(tmp_path, earlier):
    folder.write(tmp_path, earlier)
    (tmp_path / "bars.csv").write_bytes(b"mine")
    before = tree(tmp_path)
    for attempt in (lambda: folder.check(tmp_path), lambda: folder.write(tmp_path, NEW)):
        with pytest.raises(InputError, match=r"bars\.csv .* would be overwritten"):
            attempt()
    assert tree(tmp_path) == before


def test_saved_settings_may_be_edited_and_run_again(tmp_path):
    header = folder.SETTINGS_HEADER.encode()
    folder.write(tmp_path, {"settings.toml": header + b"seed = 0"})
    (tmp_path / "settings.toml").write_bytes(header + b"seed=1")
    folder.write(tmp_path, {"settings.toml": header + b"seed = 1"})
    assert files(tmp_path) == {"settings.toml": header + b"seed = 1"}


def test_checking_refuses_a_file_and_creates_nothing(tmp_path):
    (tmp_path / "file").touch()
    folder.check(tmp_path / "new" / "run")
    for place in ("file", "file/run"):
        with pytest.raises(InputError, match="another out"):
            folder.check(tmp_path / place)
    assert list(tree(tmp_path)) == [Path("file")]


def test_the_working_folder_stays_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(folder.write(tmp_path / "run", OLD))
    folder.write(".", NEW)
    assert files(Path()) == NEW
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


@pytest.mark.parametrize("step", range(7))
def test_a_move_that_fails_leaves_the_earlier_run(tmp_path, monkeypatch, step):
    folder.write(tmp_path / "run", OLD)
    before, moves, move = tree(tmp_path), itertools.count(), Path.replace

    def failing(source, target):
        if next(moves) == step:
            raise PermissionError(13, "The file is open in another program")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InputError, match="open in another program"):
        folder.write(tmp_path / "run", NEW)
    assert tree(tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps folders in one step")
@pytest.mark.parametrize("own", ["", "notes.txt"])
def test_a_kill_at_any_step_loses_nothing_and_a_restart_leaves_no_litter(tmp_path, own):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, own], check=True)
    *killed, undisturbed = sorted(tmp_path.iterdir(), key=lambda path: int(path.name))
    extra = {own: b""} if own else {}
    assert len(killed) > 10
    for place in killed:
        if own:  # beside a user's files, the next run puts back what was half moved
            folder.check(place / "run")
        assert files(place / "run") in (OLD | extra, NEW | extra)
        folder.write(place / "run", NEW)
        assert tree(place) == tree(undisturbed)
