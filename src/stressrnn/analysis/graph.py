"""Density and weighted reciprocity of the recurrent weights (the paper's 4.10), and their nulls."""

import numpy as np
import pandas as pd
from jaxtyping import Real

from stressrnn._util.errors import InputError
from stressrnn.analysis.values import measures
from stressrnn.model.network import Network

Matrix = Real[np.ndarray, "unit unit"]


def topology(network: Network) -> pd.Series:
    """Measure how a network is wired. Self-connections do not count.

    Args:
        network: The network.

    Returns:
        Its `density` and `reciprocity`.

    Example:
        >>> list(sr.analysis.topology(net).index)
        ['density', 'reciprocity']
    """
    share = density(network.w_rec)
    mutual = reciprocity(network.w_rec) if share else "the network has no synapse"
    return measures({"density": share, "reciprocity": mutual})


def density(weights: Matrix) -> float:
    """Count the synapses, as a share of those possible.

    Args:
        weights: Recurrent matrix, (post, pre).

    Returns:
        The share of ordered pairs of different units that have a synapse.

    Example:
        >>> print(sr.analysis.density(np.array([[0, 2.0], [0, 0]])))
        0.5
    """
    n = len(weights)
    return np.count_nonzero(_magnitudes(weights)) / (n * (n - 1))


def reciprocity(weights: Matrix) -> float:
    """Measure how much of the weight is returned in the other direction.

    Args:
        weights: Recurrent matrix, (post, pre).

    Returns:
        The sum of min(|w_ij|, |w_ji|) over the sum of |w_ij|. NaN where there is no synapse.

    Example:
        >>> sr.analysis.reciprocity(np.array([[0, -3.0], [1, 0]]))
        0.5
    """
    magnitudes = _magnitudes(weights)
    total = magnitudes.sum()
    return float(np.minimum(magnitudes, magnitudes.T).sum() / total) if total else np.nan


def shuffled_within_blocks(network: Network, rng: np.random.Generator) -> Matrix:
    """Deal each pathway's weights anew to its possible synapses, as a null for the wiring.

    Args:
        network: The network.
        rng: Sets the shuffle.

    Returns:
        A recurrent matrix with the same density and the same weights in each pathway.

    Example:
        >>> shuffled = sr.analysis.shuffled_within_blocks(net, np.random.default_rng(0))
        >>> print(sr.analysis.density(shuffled) == sr.analysis.density(net.w_rec))
        True
    """
    weights = network.w_rec.copy()
    possible = network.mask & ~np.eye(network.n_units, dtype=bool)
    types = [network.cell_type == name for name in np.unique(network.cell_type)]
    for post in types:
        for pre in types:
            block = possible & np.outer(post, pre)
            weights[block] = rng.permutation(weights[block])
    return weights


def pruned(weights: Matrix, to_density: float, rng: np.random.Generator | None = None) -> Matrix:
    """Remove synapses until a target density is reached.

    Args:
        weights: Recurrent matrix, (post, pre).
        to_density: Share of the possible synapses to keep.
        rng: Prune at random if given, and otherwise the weakest first.

    Returns:
        A pruned copy of `weights`.

    Example:
        >>> print(sr.analysis.density(sr.analysis.pruned(net.w_rec, 0.25)))
        0.25
    """
    n, magnitudes = len(weights), _magnitudes(weights)
    present = np.flatnonzero(magnitudes)
    surplus = len(present) - round(to_density * n * (n - 1))
    if surplus < 0 or to_density < 0:
        raise InputError(f"cannot prune a density of {density(weights):.3f} to {to_density:g}.")
    weakest_first = present[np.argsort(magnitudes.flat[present], kind="stable")]
    result = np.array(weights)
    order = weakest_first if rng is None else rng.permutation(present)
    result.flat[order[:surplus]] = 0
    return result


def _magnitudes(weights: Matrix) -> Matrix:
    magnitudes = np.abs(np.asarray(weights, float))
    np.fill_diagonal(magnitudes, 0)
    return magnitudes
