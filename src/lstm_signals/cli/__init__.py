"""The `lstm-signals` command. Each subcommand is a module with a `run`, imported only once it is chosen."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence

from ..errors import LSTMSignalsError
from .options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows console cannot show every ticker's name
    try:
        settings, options = parse(sys.argv[1:] if arguments is None else arguments)
        status = importlib.import_module(f"{__name__}.{options.command}").run(settings, options)
        sys.stdout.flush()
        return int(status)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (LSTMSignalsError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to carry on.", file=sys.stderr)
        return 130
