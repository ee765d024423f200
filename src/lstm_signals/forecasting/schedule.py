"""When forecasts begin and when refits fall. Both follow from the bars so far, never from later ones."""

import numpy as np

from .. import intervals
from ..errors import InputError
from ..settings import Settings

_WARM_UP = {"1d": 126, "1wk": 52, "1mo": 36}
_INTRADAY_WARM_UP = 250
FEWEST_WINDOWS = 8


def resolve(settings: Settings, times: np.ndarray) -> Settings:
    """Fill in the settings whose defaults follow the bar interval, which the first `times` give."""
    interval = settings.interval or intervals.infer_interval(times)
    needed = settings.window + settings.horizon + FEWEST_WINDOWS
    warm_up = settings.warm_up or max(_WARM_UP.get(interval, _INTRADAY_WARM_UP), needed)
    for name, bars in (("--warm-up", warm_up), ("--train-window", settings.train_window or needed)):
        if bars < needed:
            raise InputError(
                f"{name} is {bars}; a window of {settings.window} and a horizon of {settings.horizon} "
                f"need at least {needed} bars. Raise {name} or lower --window."
            )
    settings = settings.replace(interval=interval, warm_up=warm_up)
    if settings.refit or settings.holdout:
        return settings
    return settings.replace(refit="week" if intervals.is_intraday(interval) else "month")


class Schedule:
    """Sees the times at which some series is past its warm-up, once each and in order."""

    def __init__(self, settings: Settings, first_times: np.ndarray) -> None:
        assert settings.interval
        self._refit, self._period, self._seen = settings.refit, -(2**62), 0
        self._holdout: int | None = None
        self.start = -(2**62)
        """No forecast is made before this time."""
        if settings.holdout:
            self._holdout = int(np.datetime64(settings.holdout, "s").astype(int))
            self.start = _last_bar_before(self._holdout, settings.interval, first_times)

    def refits(self, times: np.ndarray) -> list[tuple[int, int]]:
        """For each refit among `times`: the first time that it serves, and the time its labels precede."""
        if self._holdout is not None:
            periods = np.zeros(len(times), int)
        elif self._refit == "month":
            periods = times.astype("datetime64[s]").astype("datetime64[M]").astype(int)
        elif self._refit == "week":
            periods = (times // intervals.DAY + 3) // 7  # day 0 was a Thursday
        else:
            periods = (self._seen + np.arange(len(times))) // int(self._refit or 1)
        starts = times[periods != np.concatenate([[self._period], periods[:-1]])].tolist()
        self._period, self._seen = periods[-1], self._seen + len(times)
        return [(time, time if self._holdout is None else self._holdout) for time in starts]


def _last_bar_before(holdout: int, interval: str, first_times: np.ndarray) -> int:
    """The time from which the next bar cannot precede `holdout`, so that the training span is complete."""
    if intervals.is_intraday(interval):
        return holdout - intervals.seconds(interval)
    day = np.datetime64(holdout - 1, "s").astype("datetime64[D]")
    if np.is_busday(first_times.astype("datetime64[s]").astype("datetime64[D]")).all():
        day = np.busday_offset(day, 0, roll="backward")
    return int(day.astype("datetime64[s]").astype(int))
