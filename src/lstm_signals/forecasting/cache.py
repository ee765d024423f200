"""Trained states on disk, by key: checked on reading, written atomically, and bounded in size."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np
import safetensors.numpy

from .. import storage
from ..child import Arrays
from ..errors import InputError

DEFAULT_LIMIT_MB = 2000
_CHECKSUM = hashlib.sha256().digest_size


def digest(*parts: object) -> str:
    """A key for some arrays and plain values."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
        total.update(repr(part.shape if isinstance(part, np.ndarray) else part).encode())
    return total.hexdigest()[:32]


def limit_bytes() -> int:
    text = os.environ.get("LSTM_SIGNALS_CACHE_MB", str(DEFAULT_LIMIT_MB))
    if not text.isdecimal():
        raise InputError(f"LSTM_SIGNALS_CACHE_MB is {text!r}; it must be a whole number of megabytes.")
    return int(text) * 10**6


class Cache:
    """A cache that cannot be read or written only costs time, so its faults are never errors."""

    def __init__(self) -> None:
        self.folder, self.limit = storage.cache_folder(), limit_bytes()

    def get(self, key: str) -> Arrays | None:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if content[:_CHECKSUM] != _checksum(key, content[_CHECKSUM:]):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return safetensors.numpy.load(content[_CHECKSUM:])

    def put(self, key: str, arrays: Arrays) -> None:
        body = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        checksum = _checksum(key, body)
        with contextlib.suppress(OSError):
            storage.write_atomically(self._path(key), checksum + body)
        # The checksum is a fair die, so on average the folder is measured once per 2% of the limit written,
        # however the writes are spread over processes.
        if int.from_bytes(checksum[:4]) / 2**32 * self.limit < 50 * max(len(body), 4096):
            self.trim(int(0.85 * self.limit))

    def is_new(self, key: str) -> bool:
        """True the first time that it is asked about a key."""
        if new := self.get(key) is None:
            self.put(key, {})
        return new

    @contextlib.contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Held while computing, so that a second process with the same work waits and then reads it."""
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):
                held.enter_context(filelock.FileLock(self.folder / "locks" / f"{key[:3]}.lock"))
            yield

    def entries(self) -> list[tuple[float, int, Path]]:
        """Last use, size and path of each file, oldest first."""
        found = []
        for path in self.folder.glob("refits/*/*"):
            with contextlib.suppress(OSError):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
        return sorted(found)

    def trim(self, size: int) -> None:
        """Drop the entries that have gone unused longest, down to `size` bytes."""
        entries = self.entries()
        excess = sum(entry[1] for entry in entries) - size
        for _, length, path in entries:
            if excess <= 0 < size:
                break
            with contextlib.suppress(OSError):
                path.unlink()
            excess -= length

    def _path(self, key: str) -> Path:
        return self.folder / f"refits/{key[:2]}/{key}"


class NoCache:
    def get(self, key: str) -> Arrays | None:
        return None

    def put(self, key: str, arrays: Arrays) -> None:
        pass

    def lock(self, key: str) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
