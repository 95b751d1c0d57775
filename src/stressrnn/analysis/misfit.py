"""How far measured changes lie from what a candidate does to networks.

A change is taken as z = log(stressed / baseline + OFFSET), which is normal across networks. The
recording is one more network, seen through the user's errors, which are normal in percent.
"""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import stats

OFFSET = 0.01  # keeps a measure that falls to zero finite
LEAST_SD = 0.01  # of z, for what the simulation's own trials and its grid leave uncertain
_LARGEST_RATIO = 1e30
_ITERATIONS = 6

Changes = Float[np.ndarray, "magnitude network measure"]


def to_log(percent: np.ndarray | float) -> Any:
    return np.log(np.clip(1 + np.asarray(percent) / 100, 0, _LARGEST_RATIO) + OFFSET)


def to_percent(z: np.ndarray | float) -> Any:
    return 100 * (np.exp(np.minimum(z, np.log(_LARGEST_RATIO))) - OFFSET - 1)


def spread(z: Changes) -> Float[np.ndarray, "magnitude measure measure"]:
    """The covariance of a new network about the mean of these. Zero for a single network."""
    n, centred = z.shape[1], z - z.mean(axis=1, keepdims=True)
    return np.einsum("gni,gnj->gij", centred, centred) / max(n - 1, 1) * (1 + 1 / n)


def misfit(
    z: Changes, percent: Float[np.ndarray, " measure"], sem: Float[np.ndarray, " measure"]
) -> tuple[Float[np.ndarray, " magnitude"], Float[np.ndarray, " magnitude"]]:
    """The squared distance at each magnitude, and the p of one as large.

    It is the least sum, over the recording's true change, of that change's Mahalanobis distance
    from the networks and its distance from the measurement in standard errors.
    """
    (_, n, k), mean, between = z.shape, z.mean(axis=1), spread(z)
    prior = between + LEAST_SD**2 * np.eye(k)
    start = to_log(np.maximum(percent, sem - 100))
    true, least = np.broadcast_to(start, mean.shape), np.full(len(z), np.inf)
    error_there = np.zeros_like(prior)
    for _ in range(_ITERATIONS):  # Gauss-Newton, since the user's errors are not in logs
        slope = 100 * np.exp(true)
        seen, error = (
            true + (percent - to_percent(true)) / slope,
            (sem / slope)[..., None] ** 2 * np.eye(k),
        )
        weights = np.linalg.solve(prior + error, (seen - mean)[..., None])
        pull = (prior @ weights)[..., 0]
        distance = (weights[..., 0] * pull).sum(1) + (
            ((to_percent(mean + pull) - percent) / sem) ** 2
        ).sum(1)
        error_there = np.where((distance < least)[:, None, None], error, error_there)
        true, least = np.clip(mean + pull, true - 1, true + 1), np.minimum(least, distance)
    if n == 1:
        return least, stats.chi2.sf(least, k)
    # The spread is estimated from few networks: Krishnamoorthy and Yu's (2004) degrees of freedom.
    share = np.linalg.solve(prior + error_there, between)
    doubt = np.einsum("gij,gji->g", share, share) + np.einsum("gii->g", share) ** 2
    freedom = (k + k**2) * (n - 1) / np.maximum(doubt, 1e-9)
    residual = np.maximum(freedom - k + 1, 1)
    return least, stats.f.sf(least * residual / (freedom * k), k, residual)
