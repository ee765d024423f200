"""Long-lived child processes, for libraries that are slow to import, noisy, or change global state.

A message is JSON options plus named arrays. Nothing is pickled.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from .errors import LSTMSignalsError

type Arrays = dict[str, np.ndarray]
SELDOM_COLLECTED = 100_000
"""New objects between searches for garbage. At Python's 700, those are a tenth of an import or an account."""
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
"""The environment in which glibc keeps a freed array's pages for the next, and spares a fault on each."""


class Child:
    """Calls the functions of `module` in a process that starts on first need and ends with this one.

    Such a function takes a dict of arrays and keyword options, and returns a dict of arrays.
    """

    def __init__(self, module: str, role: str, environment: Mapping[str, str] | None = None) -> None:
        self._module, self._role, self._environment = module, role, {**REUSE_MEMORY, **(environment or {})}
        # By process id, because a fork must not share its parent's pipes or a lock that was held.
        self._running: dict[int, tuple[subprocess.Popen[bytes], IO[bytes]]] = {}
        self._locks: dict[int, threading.RLock] = {}
        atexit.register(self.stop)

    def start(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        """Begin the import without waiting for it. Returns the process and its log."""
        with self._lock():
            if os.getpid() not in self._running:
                log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in stop)
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, self._module],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, **self._environment, "PYTHONPATH": os.pathsep.join(_import_path())},
                )
                _widen(process.stdin)
                self._running[os.getpid()] = process, log
            return self._running[os.getpid()]

    def call(self, function: str, arrays: Arrays, **options: Any) -> Arrays:
        """A process that has died is restarted once, which is safe since it keeps nothing between calls."""
        with self._lock():
            header, answer = self._exchange({"function": function, "options": options}, arrays)
            if "status" in header:
                header, answer = self._exchange({"function": function, "options": options}, arrays)
        if "traceback" not in header:
            return answer
        cause = "".join(header["traceback"].strip().splitlines()[-1:])
        if (status := header.get("status", 1)) != 1 or not cause:
            cause = "it may have run out of memory"
        ending = f"died twice (status {status})" if "status" in header else "failed"
        error = LSTMSignalsError(f"The {self._role} process {ending}: {cause}")
        error.add_note(f"In the {self._role} process:\n{header['traceback']}")
        raise error

    def _exchange(self, header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
        process, log = self.start()
        assert process.stdin and process.stdout
        try:
            _send(process.stdin, header, arrays)
            return _receive(process.stdout)
        except (EOFError, OSError):
            status = process.wait()
            log.seek(0)
            last_words = log.read().decode(errors="replace")
            self.stop()
            return {"status": status, "traceback": last_words}, {}
        except BaseException:
            self.stop()  # or the next call would read this call's answer
            raise

    def stop(self) -> None:
        if running := self._running.pop(os.getpid(), None):
            process, log = running
            with contextlib.suppress(OSError), log, process:
                process.kill()

    def _lock(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())


def _widen(pipe: Any) -> None:
    """A refit's batches are megabytes, and a pipe on Linux holds 64 kB. The system may refuse more."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def _import_path() -> list[str]:
    """The parent's, less the script's own folder, where a user's `signal.py` would hide the real one."""
    own = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120
    return [*(str(entry) for entry in sys.path[1:] if entry), own]


def _send(pipe: IO[bytes], header: dict[str, Any], arrays: Arrays) -> None:
    """A line of JSON, and then each array's bytes, which are not copied on the way."""
    forms = {name: (array.shape, array.dtype.str) for name, array in arrays.items()}
    pipe.write(f"{json.dumps([header, forms])}\n".encode())
    pipe.writelines(array.ravel().data for array in arrays.values())
    pipe.flush()


def _receive(pipe: Any) -> tuple[dict[str, Any], Arrays]:
    if not (line := pipe.readline()).endswith(b"\n"):
        raise EOFError
    header, forms = json.loads(line)
    arrays = {name: np.empty(*form) for name, form in forms.items()}
    if any(pipe.readinto(array.reshape(-1)) < array.nbytes for array in arrays.values()):
        raise EOFError
    return header, arrays


def _serve(module: str) -> None:
    begin_as_child()
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    functions = importlib.import_module(module)
    with contextlib.suppress(EOFError):
        while True:
            header, arrays = _receive(incoming)
            try:
                _send(answers, {}, getattr(functions, header["function"])(arrays, **header["options"]))
            except Exception:
                _send(answers, {"traceback": traceback.format_exc()}, {})
    os._exit(0)


def begin_as_child() -> None:
    """Collect garbage seldom, leave Ctrl-C to the parent, and end when it does, even within a call.

    Windows does not report a parent's end this way. There a child ends when it next reads its pipe.
    """
    gc.set_threshold(SELDOM_COLLECTED)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    _serve(sys.argv[1])
