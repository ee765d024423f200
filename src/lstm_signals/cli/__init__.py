"""The `lstm-signals` command. Each subcommand is a module with a `run`, imported only once it is chosen."""

import contextlib
import gc
import importlib
import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from ..errors import IN_COMMAND, LSTMSignalsError
from .options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with _as_command():
        try:
            settings, options = parse(arguments)
            return int(importlib.import_module(f"{__name__}.{options.command}").run(settings, options))
        except KeyboardInterrupt:
            print("Interrupted. Run the same command to carry on.", file=sys.stderr)
            return 130
        except Exception as error:
            if "--debug" in arguments:
                traceback.print_exc()
            if isinstance(error, LSTMSignalsError | OSError):
                print(f"Error: {error}", file=sys.stderr)
            else:
                print(f"Internal error: {error!r}. --debug shows where it arose.", file=sys.stderr)
            return getattr(error, "exit_status", 1)


@contextlib.contextmanager
def _as_command() -> Iterator[None]:
    token, thresholds = IN_COMMAND.set(True), gc.get_threshold()
    gc.set_threshold(100_000)  # as in a child process
    out, err = _Outlet(sys.stdout), _Outlet(sys.stderr)
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            yield
    finally:
        out.flush()
        IN_COMMAND.reset(token)
        gc.set_threshold(*thresholds)


class _Outlet:
    """A standard stream whose reader, such as `head`, may leave without ending the command's work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows console cannot show every ticker's name

    def write(self, text: str) -> int:
        with self._unless_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._unless_closed():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _unless_closed(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
