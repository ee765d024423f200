"""Where things are kept between runs, what they are called, and how a crash loses none of them."""

import contextlib
import hashlib
import os
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

import platformdirs
from pathvalidate import sanitize_filename

from .errors import InputError
from .wording import printable


def cache_folder() -> Path:
    """The refits' states. Everything here can be computed again."""
    home = os.environ.get("LSTM_SIGNALS_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("lstm_signals", False)


def snapshot_folder() -> Path:
    """Downloaded prices. They are the user's data: nothing evicts them."""
    home = os.environ.get("LSTM_SIGNALS_HOME")
    return Path(home or platformdirs.user_data_path("lstm_signals", False), "snapshots")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader finds the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace all of `files` or, on any failure such as a full disk, none of them."""
    with tempfile.TemporaryDirectory(".draft", ".", folder) as drafts, contextlib.ExitStack() as undo:
        for name, content in files.items():
            Path(drafts, name).write_bytes(content)
        for name in files:
            path, earlier = folder / name, Path(drafts, f"{name}.earlier")
            if path.exists():
                undo.callback(path.replace(earlier).replace, path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            Path(drafts, name).replace(path)
        undo.pop_all()


def check_writable(folder: Path) -> None:
    """Make the folder if need be. For before a long job, which should not fail only at its end."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None


def folder_name(name: str) -> str:
    """A name that is safe for a folder on any system. One that has to change gets a hash, to stay its own."""
    safe = sanitize_filename(printable(name), "_", platform="universal", max_len=80).strip(". ")
    if safe and safe == name:
        return name
    return f"{safe.replace('.', '_')}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}".lstrip("-")
