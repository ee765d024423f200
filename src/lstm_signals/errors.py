"""The errors that users are meant to read. The commands print them without a traceback."""


class LSTMSignalsError(Exception):
    """A failure whose message says what happened and what to do."""

    exit_status = 1


class InputError(LSTMSignalsError, ValueError):
    """A file, frame, ticker or setting that cannot be used as given."""

    exit_status = 2


class DownloadError(LSTMSignalsError):
    """Yahoo could not be reached, or gave no usable answer."""
