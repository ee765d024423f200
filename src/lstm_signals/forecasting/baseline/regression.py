"""A gamma regression with a log link, learnt online, at a constant cost per row."""

from collections.abc import Iterator

import numpy as np

from ..online import clipped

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
        waiting, rows = len(self._unused), np.concatenate([self._unused, training_rows])
        whole = len(rows) - len(rows) % UPDATE_ROWS
        self._unused, in_force = rows[whole:].copy(), [self._coefficients]
        if whole:
            in_force += self._learn(rows[:whole].reshape(-1, UPDATE_ROWS, rows.shape[1]))
        coefficients = np.array(in_force)[np.arange(waiting, len(rows)) // UPDATE_ROWS]
        return clipped((regressors * coefficients).sum(axis=1), -8, 8)

    def _learn(self, blocks: np.ndarray) -> Iterator[np.ndarray]:
        """The coefficients after each block of training rows."""
        known = np.isfinite(blocks).all(axis=2, keepdims=True)
        blocks, shares = np.where(known, blocks, 0), known.sum(axis=(1, 2)) / MEMORY_ROWS
        prior_curvature = np.diag(self._precision)
        for x, outcome, forgotten in zip(blocks[:, :, :-1], blocks[:, :, -1], shares.tolist(), strict=True):
            self._information = (1 - forgotten) * self._information + x.T.dot(x)
            ratio = np.minimum(outcome / np.exp(x.dot(self._coefficients)), LARGEST_RATIO)
            score = (ratio - 1).dot(x) + forgotten * self._precision * (self._prior - self._coefficients)
            # The last term is the new rows' own curvature, without which a crash would overshoot.
            curvature = self._information + prior_curvature + (x.T * ratio).dot(x)
            self._coefficients = self._coefficients + np.linalg.solve(curvature, score)
            yield self._coefficients
