"""Which measurement would best separate the candidates that tie in a screen."""

import itertools

import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats, a slow import, only when it is used
from jaxtyping import Bool, Float

from stressrnn.analysis.metrics import MEASURES
from stressrnn.screening import misfit
from stressrnn.screening.candidates import Candidate

NEXT_ERROR = 0.05  # relative error assumed of a measurement yet to be made

_NOT_RECORDABLE = {"accuracy_median", "drift"} | {
    metric.name for metric in MEASURES if metric.family == "cost" or metric.reduce == "sum"
}


def what_next(
    tied: list[tuple[Candidate, Bool[np.ndarray, "_magnitude"]]], measured: list[str]
) -> pd.DataFrame:
    """Predictions span all of a candidate's consistent magnitudes, and all of its networks."""
    options = []
    metrics = tied[0][0].z if len(tied) > 1 else {}
    for metric in (name for name in metrics if name not in _NOT_RECORDABLE):
        for condition, scale in (("the same stress", 1.0), ("half the stress", 0.5)):
            wanted = [(c, scale * _evenly(c.deltas, fits)) for c, fits in tied]
            off_the_grid = any(at.min() < c.deltas[0] for c, at in wanted)
            if off_the_grid or (scale == 1 and metric in measured):
                continue
            samples = [c.z[metric][np.searchsorted(c.deltas, at - 1e-12)] for c, at in wanted]
            mean = np.array([sample.mean() for sample in samples])
            sd = np.sqrt([sample.var(ddof=1) + NEXT_ERROR**2 for sample in samples])
            if np.isnan(mean).any():
                continue
            gaps = [
                abs(mean[a] - mean[b]) / (sd[a] + sd[b])
                for a, b in itertools.combinations(range(len(tied)), 2)
            ]
            predicted = {"percent": mean, "low": mean - 1.96 * sd, "high": mean + 1.96 * sd}
            described = {
                "metric": metric,
                "condition": condition,
                "separation": scipy.stats.norm.cdf(gaps).mean(),
            }
            described["candidate"] = [candidate.name for candidate, _ in tied]
            percents = {k: np.maximum(misfit.to_percent(v), -100) for k, v in predicted.items()}
            options.append(pd.DataFrame(described | percents))
    options.sort(key=lambda option: -option["separation"].iloc[0])
    ranked = [option.assign(rank=rank) for rank, option in enumerate(options, 1)]
    return pd.concat(ranked, ignore_index=True) if ranked else pd.DataFrame()


def _evenly(
    deltas: Float[np.ndarray, " magnitude"], chosen: Bool[np.ndarray, " magnitude"]
) -> Float[np.ndarray, " 32"]:
    """32 of the chosen magnitudes, spread evenly in magnitude although the grid is not."""
    covered = np.cumsum((np.gradient(deltas) if deltas[1:].size else np.ones(1)) * chosen)
    return deltas[np.searchsorted(covered, covered[-1] * (np.arange(32) + 0.5) / 32)]
