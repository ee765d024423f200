"""The errors that users are meant to read. The commands print them without a traceback."""

import re
from contextvars import ContextVar

IN_COMMAND = ContextVar("in_command", default=False)
"""True while a command runs, whose user knows the settings as flags."""


class LSTMSignalsError(Exception):
    """A failure whose message says what happened and what to do.

    A message is written with flags, such as `--warm-up`. Outside a command they read as keywords.
    """

    exit_status = 1

    def __str__(self) -> str:
        text = super().__str__()
        return text if IN_COMMAND.get() else re.sub(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)", _keyword, text)


def _keyword(flag: re.Match[str]) -> str:
    return flag[1].replace("-", "_")


class InputError(LSTMSignalsError, ValueError):
    """A file, frame, ticker or setting that cannot be used as given."""

    exit_status = 2


class UserCodeError(InputError):
    """A fault in the user's own strategy or model. It stops a run of many tickers, as none caused it."""


class DownloadError(LSTMSignalsError):
    """Yahoo could not be reached, or gave no usable answer."""
