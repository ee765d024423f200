"""Where things are kept between runs, and how to write them so that a crash loses nothing."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Refits and their forecasts. Everything here can be computed again."""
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
