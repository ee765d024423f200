"""A gamma regression with a log link, learnt online, at a constant cost per row."""

from __future__ import annotations

import numpy as np

UPDATE_ROWS = 10
MEMORY_ROWS = 4000
LARGEST_RATIO = 30
"""An outcome counts for at most this many times its forecast."""


class GammaRegression:
    """Starts at `prior`, held with the precisions `doubt`, and takes a Newton step every few rows."""

    def __init__(self, prior: np.ndarray, doubt: np.ndarray) -> None:
        self._prior = self._coefficients = prior
        self._doubt = doubt
        self._information = np.zeros((len(prior), len(prior)))
        self._unused = np.empty((0, len(prior) + 1))

    def __call__(self, regressors: np.ndarray, lessons: np.ndarray) -> np.ndarray:
        """The log mean for each row of `regressors`, from the `lessons` of earlier rows only.

        A lesson is a row of regressors and then its outcome, which is NaN where there is none.
        """
        fitted, done = np.empty(len(regressors)), 0
        while done < len(regressors):
            end = done + UPDATE_ROWS - len(self._unused)
            fitted[done:end] = (regressors[done:end] * self._coefficients).sum(axis=1)
            self._unused = np.concatenate([self._unused, lessons[done:end]])
            if len(self._unused) == UPDATE_ROWS:
                self._learn(self._unused[np.isfinite(self._unused).all(axis=1)])
                self._unused = self._unused[:0]
            done = end
        return fitted.clip(-8, 8)

    def _learn(self, lessons: np.ndarray) -> None:
        x, outcome = lessons[:, :-1], lessons[:, -1]
        forgotten = len(x) / MEMORY_ROWS
        self._information = (1 - forgotten) * self._information + x.T @ x
        ratio = np.minimum(outcome / np.exp(x @ self._coefficients), LARGEST_RATIO)
        score = x.T @ (ratio - 1) + forgotten * self._doubt * (self._prior - self._coefficients)
        # The last term is the new rows' own curvature, without which a crash would overshoot.
        curvature = self._information + np.diag(self._doubt) + x.T * ratio @ x
        self._coefficients = self._coefficients + np.linalg.solve(curvature, score)
