"""A gamma regression with a log link, learnt online, at a constant cost per row."""

import numpy as np

UPDATE_ROWS = 10
MEMORY_ROWS = 4000
LARGEST_RATIO = 30
"""An outcome counts for at most this many times its forecast."""


class GammaRegression:
    """Starts at `prior`, held with the prior `precision`, and takes a Newton step every few rows."""

    def __init__(self, prior: np.ndarray, precision: np.ndarray) -> None:
        self._prior = self._coefficients = prior
        self._precision = precision
        self._information = np.zeros((len(prior), len(prior)))
        self._unused = np.empty((0, len(prior) + 1))

    def __call__(self, regressors: np.ndarray, training_rows: np.ndarray) -> np.ndarray:
        """The log mean for each row of `regressors`, from the `training_rows` of earlier rows only.

        A training row is the regressors and then its outcome, which is NaN where there is none.
        """
        fitted, done = np.empty(len(regressors)), 0
        while done < len(regressors):
            end = done + UPDATE_ROWS - len(self._unused)
            fitted[done:end] = (regressors[done:end] * self._coefficients).sum(axis=1)
            self._unused = np.concatenate([self._unused, training_rows[done:end]])
            if len(self._unused) == UPDATE_ROWS:
                self._learn(self._unused[np.isfinite(self._unused).all(axis=1)])
                self._unused = self._unused[:0]
            done = end
        return fitted.clip(-8, 8)

    def _learn(self, training_rows: np.ndarray) -> None:
        x, outcome = training_rows[:, :-1], training_rows[:, -1]
        forgotten = len(x) / MEMORY_ROWS
        self._information = (1 - forgotten) * self._information + x.T @ x
        ratio = np.minimum(outcome / np.exp(x @ self._coefficients), LARGEST_RATIO)
        score = x.T @ (ratio - 1) + forgotten * self._precision * (self._prior - self._coefficients)
        # The last term is the new rows' own curvature, without which a crash would overshoot.
        curvature = self._information + np.diag(self._precision) + x.T * ratio @ x
        self._coefficients = self._coefficients + np.linalg.solve(curvature, score)
