"""How far measured changes lie from what a candidate does to networks.

A change is taken as z = log(stressed / baseline + OFFSET), which is normal across networks. The
recording is one more network, seen through the user's errors, which are normal in percent.
"""

from typing import Any

import numpy as np
import scipy  # which loads scipy.stats, a slow import, only when it is used
from jaxtyping import Float

OFFSET = 0.01  # keeps a measure that falls to zero finite
LEAST_SD = 0.01  # of z, for what the simulation's own trials and its grid leave uncertain
_LARGEST_RATIO = 1e30
_ITERATIONS = 6

Changes = Float[np.ndarray, "magnitude network measure"]


def to_log(percent: Float[np.ndarray, "..."] | float) -> Any:
    return np.log(np.clip(1 + np.asarray(percent) / 100, 0, _LARGEST_RATIO) + OFFSET)


def to_percent(z: Float[np.ndarray, "..."] | float) -> Any:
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
    _, n_networks, n_measures = z.shape
    mean, between_networks = z.mean(axis=1), spread(z)
    prior = between_networks + LEAST_SD**2 * np.eye(n_measures)
    true = np.broadcast_to(to_log(np.maximum(percent, sem - 100)), mean.shape)
    least, error_at_least = np.full(len(z), np.inf), np.zeros_like(prior)
    for _ in range(_ITERATIONS):  # Gauss-Newton, since the user's errors are not in logs
        slope = 100 * np.exp(true)
        seen = true + (percent - to_percent(true)) / slope
        error = (sem / slope)[..., None] ** 2 * np.eye(n_measures)
        weights = np.linalg.solve(prior + error, (seen - mean)[..., None])
        pull = (prior @ weights)[..., 0]
        from_networks = (weights[..., 0] * pull).sum(axis=1)
        from_measurement = (((to_percent(mean + pull) - percent) / sem) ** 2).sum(axis=1)
        distance = from_networks + from_measurement
        error_at_least = np.where((distance < least)[:, None, None], error, error_at_least)
        least = np.minimum(least, distance)
        true = np.clip(mean + pull, true - 1, true + 1)
    if n_networks == 1:
        return least, scipy.stats.chi2.sf(least, n_measures)
    # The spread is estimated from few networks: Krishnamoorthy and Yu's (2004) degrees of freedom.
    share = np.linalg.solve(prior + error_at_least, between_networks)
    doubt = np.einsum("gij,gji->g", share, share) + np.einsum("gii->g", share) ** 2
    freedom = (n_measures + n_measures**2) * (n_networks - 1) / np.maximum(doubt, 1e-9)
    residual = np.maximum(freedom - n_measures + 1, 1)
    return least, scipy.stats.f.sf(least * residual / (freedom * n_measures), n_measures, residual)
