"""The shape of a bar, slow trends and the earnings calendar: features that take many series to learn."""

import numpy as np

from ...intervals import DAY, DAYS_A_YEAR
from ..online import Buffer, Delay, Smoother, clipped, side_by_side, zero_if_nan
from .base import LIMIT, Columns, FeatureSet, Observed

# Running means: of what, and over how many bars.
_MEANS = {
    "move": (3, 10, 30, 90, 250),
    "overnight": (5, 20, 80, 400),
    "pressure": (5, 40),
    "busy_move": (5, 30),
    "activity": (4, 20),
    "jump": (4, 15, 45, 500),
    "excess_variance": (20, 250),
    "skew": (60, 500),
    "move_after_move": (500,),
    "overnight_after_move": (400,),
    "move_after_overnight": (400,),
}
_MEAN_NAMES = [f"mean_{name}_{bars}" for name, memories in _MEANS.items() for bars in memories]
_MEMORIES = np.array([bars for memories in _MEANS.values() for bars in memories])
_REGRESSORS = ("size_2", "size_5", "size_15", "size_50", "size_150", "change_10", "season", "anniversary")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")
_YEAR_BARS, _MONTH_BARS = 252, 21


class Wide(FeatureSet):
    """Moves are over the series' usual bar size, and every column is of about unit size. Unknowns read as 0.

    They describe the next bar, whatever the horizon.
    """

    def __init__(self, horizon: int, inputs: int) -> None:
        self._previous, self._means = Delay(1, 4), Smoother(_MEMORIES, weight=_MEMORIES / 4)
        self._levels, self._level = Delay(_YEAR_BARS, fill=0), 0.0
        self._earnings = _Anniversaries()

    def __call__(self, new: Observed) -> Columns:
        moves, baseline, usual = new.moves, new.next_bar, new.next_bar.usual_size
        before = self._previous(side_by_side(usual, baseline.volatility, moves.change, moves.gap)).T
        usual_before, expected, change_before, gap_before = before
        parts = [moves.change, moves.gap, moves.size, moves.above, moves.below, change_before, gap_before]
        move, gap, size, above, below, last_move, last_gap = clipped(
            zero_if_nan(np.array(parts) / usual_before), -8, 8
        )
        activity = zero_if_nan(moves.volume)
        residual = clipped(zero_if_nan(moves.change / expected), -6, 6)
        log_size, log_gap = np.log(size + 0.2), np.log(np.abs(gap) + 0.1)
        bounded = 2 * np.tanh(move / 2)
        overnight = 2 * np.tanh(gap)
        pressure = np.tanh(below - above)
        # A large bar that opened with a gap on heavy volume, as after a company's results.
        jump = np.maximum(activity + 0.6 * log_size + 0.3 * log_gap - 0.4, 0)
        averaged = {
            "move": move,
            "overnight": overnight,
            "pressure": pressure,
            "busy_move": 2 * bounded * activity,
            "activity": 2 * activity,
            "jump": 2 * jump**2,
            "excess_variance": (residual**2 - 1) / 2,
            "skew": residual * np.abs(residual) / 2,
            "move_after_move": bounded * np.tanh(last_move),
            "overnight_after_move": overnight * np.tanh(last_move),
            "move_after_overnight": bounded * np.tanh(last_gap),
        }
        stacked = side_by_side(*(averaged[name] for name, memories in _MEANS.items() for _ in memories))
        means = self._means(stacked) * np.sqrt(_MEMORIES)
        return {
            "move": move / 1.5,
            "bounded_move": bounded,
            "overnight": overnight,
            "session": 2 * np.tanh((move - gap) / 2),
            "log_move": np.log(np.abs(move) + 0.2) + 0.3,
            "log_gap": log_gap + 1,
            "log_size": 2 * log_size,
            "above_close": 2 * np.sqrt(above) - 1.3,
            "below_close": 2 * np.sqrt(below) - 1.3,
            "place_in_range": 1.5 * (below - above) / (above + below + 0.05),
            "activity": 2 * activity,
            "busy_move": averaged["busy_move"],
            "jump": jump,
            "no_range": np.isnan(moves.above),
            "no_volume": np.isnan(moves.volume),
            "log_usual_size": 1.5 * clipped(np.log(usual / 0.02), -1.5, 1.5),
            "log_volatility": 4 * np.log(baseline.volatility / usual),
            "drift": 30 * baseline.drift / baseline.volatility,
            **{f"regressor_{name}": 2 * baseline.regressors[name] for name in _REGRESSORS},
            **dict(zip(_MEAN_NAMES, LIMIT * np.tanh(means.T / LIMIT), strict=True)),
            **self._extremes(zero_if_nan(moves.change), usual),
            **self._earnings(new.times, jump),
            **_calendar(new.times),
        }

    def _extremes(self, change: np.ndarray, usual: np.ndarray) -> Columns:
        level = np.add.accumulate(np.append(self._level, change))[1:]
        self._level = level[-1]
        year = self._levels.sliding(level)
        month = year[:, -_MONTH_BARS:]
        return {
            "below_year_high": np.log1p((year.max(axis=1) - level) / usual) - 1.5,
            "above_year_low": np.log1p((level - year.min(axis=1)) / usual) - 2.5,
            "below_month_high": 1.5 * np.log1p((month.max(axis=1) - level) / usual) - 1.5,
            "above_month_low": 1.5 * np.log1p((level - month.min(axis=1)) / usual) - 1.5,
        }


class _Anniversaries:
    """The jumps around the next bar's date, whole quarters ago. Companies report every thirteen weeks."""

    _QUARTERS = {"quarter": (1,), "year": (4,), "quarters": (2, 3, 5), "years": (8, 12)}  # noqa: RUF012
    _BARS = {  # noqa: RUF012
        "on": (0,),
        "beside": (-1, 1),
        "week_off": (-5, 5),
        "before": (-2, -3, -4, -6, -7),
        "after": (2, 3, 4, 6, 7),
    }

    def __init__(self) -> None:
        self._times, self._jumps = Buffer(dtype=np.int64), Buffer(dtype=np.float32)
        self._names = [f"jumps_{place}_{when}" for when in self._QUARTERS for place in self._BARS]
        (self._quarters, self._quarter_groups), (self._bars, self._bar_groups) = (
            (np.concatenate([*groups.values()]), np.cumsum([0, *map(len, groups.values())])[:-1])
            for groups in (self._QUARTERS, self._BARS)
        )

    def __call__(self, times: np.ndarray, jumps: np.ndarray) -> Columns:
        own = len(self._times) + np.arange(len(times))
        self._times.append(times)
        self._jumps.append(jumps**2)
        rows = self._times[:].searchsorted(times[:, None] - 91 * DAY * self._quarters, "right")[:, :, None]
        around = rows + self._bars
        known = (rows > 0) & (around >= 0) & (around <= own[:, None, None])
        found = self._jumps[around * known] * known
        sums = np.add.reduceat(np.add.reduceat(found, self._bar_groups, 2), self._quarter_groups, 1)
        return dict(zip(self._names, np.sqrt(sums.reshape(len(times), -1).T), strict=True))


def _calendar(times: np.ndarray) -> Columns:
    days = times // DAY
    weekdays = (days + 3) % 7 == np.arange(len(_WEEKDAYS))[:, None]  # day 0 was a Thursday
    of_year = (days + 0.5) % DAYS_A_YEAR
    quarter = 8 * np.pi * of_year / DAYS_A_YEAR
    return dict(zip(_WEEKDAYS, weekdays, strict=True)) | {
        "quarter_sine": np.sin(quarter),
        "quarter_cosine": np.cos(quarter),
        "year_end": (of_year > 354) & (of_year < 364),
    }
