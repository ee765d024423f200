"""Made-up series whose true next-bar mean is known, to measure what the model finds."""

import numpy as np
import pandas as pd

# Each signal maps the latest standardised returns (z[0] is the newest), an extra input and the share of
# the series that has passed to a mean. `planted_bars` scales it.
SIGNALS = {
    "none": lambda z, x, passed: 0.0,
    "linear": lambda z, x, passed: 0.8 * z[0] - 0.5 * z[2] + 0.3 * z[4],
    "nonlinear": lambda z, x, passed: (
        np.tanh(2 * z[0]) + (abs(z[3]) - 0.8) - 0.7 * np.tanh(z[9]) + np.cos(z[6]) - 0.61
    ),
    "extra input": lambda z, x, passed: x,
    "reversal": lambda z, x, passed: (0.8 * z[0] - 0.6 * z[1]) * (1 if passed < 0.5 else -1),
    "product": lambda z, x, passed: np.tanh(z[0] * z[1]) + 0.5 * np.tanh(2 * z[4]),
}
STEPS_PER_BAR = 16


def planted_bars(signal="none", count=4000, seed=0, share=0.08, drift=0.0003, freq="B"):
    """Bars with drift, clustered volatility and fat tails, where `signal` explains `share` of the variance.

    Returns the bars and the true mean of each next log return. The column `x` is the extra input.
    """
    rng, function = np.random.default_rng(seed), SIGNALS[signal]
    spread = np.std([function(z, z[0], 0) for z in np.random.default_rng(0).normal(size=(4000, 10))])
    gain, rest = (np.sqrt(share) / spread, np.sqrt(1 - share)) if spread else (0, 1)
    noise, pushes = rng.standard_t(8, count) / np.sqrt(8 / 6), rng.normal(size=count)
    returns, means, sigmas, x = np.zeros((4, count))
    z, variance, mean = np.zeros(10), 1.0, 0.0
    for t in range(count):
        z = np.r_[mean + rest * noise[t], z[:-1]]
        sigmas[t] = 0.015 * np.sqrt(variance)
        returns[t] = drift + sigmas[t] * z[0]
        x[t] = 0.6 * x[t - 1] + 0.8 * pushes[t]
        variance *= 0.90 + 0.07 * z[0] ** 2
        variance += 0.03
        mean = gain * function(z, x[t], t / count)
        means[t] = drift + 0.015 * np.sqrt(variance) * mean

    # A Brownian bridge from close to close gives the open, high and low.
    walk = rng.normal(size=(count, STEPS_PER_BAR)).cumsum(axis=1) * sigmas[:, None] / np.sqrt(STEPS_PER_BAR)
    path = walk + (returns - walk[:, -1])[:, None] * np.arange(1, STEPS_PER_BAR + 1) / STEPS_PER_BAR
    scale = 1 if freq == "B" else 0.05  # or prices would overflow over many short bars
    path = 100 * np.exp(scale * (path + (np.cumsum(returns) - returns)[:, None]))
    columns = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, -1]}
    columns["volume"] = np.round(rng.lognormal(13, 0.3, count))
    if signal == "extra input":
        columns["x"] = x
    index = pd.date_range("2005-01-03", periods=count, freq=freq, name="date")
    return pd.DataFrame(columns, index), pd.Series(scale * means, index)
