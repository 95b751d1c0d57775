"""Density and weighted reciprocity of the recurrent weights (the paper's 4.10), and their nulls."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn.analysis.values import measures
from stressrnn.errors import InputError
from stressrnn.network import Network

Matrix = Float[np.ndarray, "unit unit"]


def topology(network: Network) -> pd.Series:
    """`density` and `reciprocity` of a network. Self-connections do not count."""
    share = density(network.w_rec)
    mutual = reciprocity(network.w_rec) if share else "the network has no synapse"
    return measures({"density": share, "reciprocity": mutual})


def density(weights: Matrix) -> float:
    """The share of ordered pairs of different units that have a synapse."""
    n = len(weights)
    return np.count_nonzero(_magnitudes(weights)) / (n * (n - 1))


def reciprocity(weights: Matrix) -> float:
    """sum(min(|W|, |W|')) / sum(|W|). NaN where there is no synapse."""
    magnitudes = _magnitudes(weights)
    total = magnitudes.sum()
    return float(np.minimum(magnitudes, magnitudes.T).sum() / total) if total else np.nan


def shuffled_within_blocks(network: Network, rng: np.random.Generator) -> Matrix:
    """The weights of each pathway between cell types, dealt anew to its possible synapses."""
    weights = network.w_rec.copy()
    possible = network.mask & ~np.eye(network.n_units, dtype=bool)
    types = [network.cell_type == name for name in np.unique(network.cell_type)]
    for post in types:
        for pre in types:
            block = possible & np.outer(post, pre)
            weights[block] = rng.permutation(weights[block])
    return weights


def pruned(weights: Matrix, to_density: float, rng: np.random.Generator | None = None) -> Matrix:
    """`weights` thinned to a density: at random with `rng`, and otherwise from the weakest up."""
    n, magnitudes = len(weights), _magnitudes(weights)
    present = np.flatnonzero(magnitudes)
    surplus = len(present) - round(to_density * n * (n - 1))
    if surplus < 0 or to_density < 0:
        raise InputError(f"cannot prune a density of {density(weights):.3f} to {to_density:g}.")
    weakest_first = present[np.argsort(magnitudes.flat[present], kind="stable")]
    result = np.array(weights)
    result.flat[(rng.permutation(present) if rng else weakest_first)[:surplus]] = 0
    return result


def _magnitudes(weights: Matrix) -> Matrix:
    magnitudes = np.abs(np.asarray(weights, float))
    np.fill_diagonal(magnitudes, 0)
    return magnitudes
