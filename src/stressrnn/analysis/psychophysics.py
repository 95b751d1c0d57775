"""Behaviour as labs report it: choices, the psychometric function, and contraction bias."""

import dataclasses
import itertools
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads its parts only when they are used
from jaxtyping import Float
from numpy.typing import ArrayLike

from stressrnn._util import limits
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn.analysis.values import measures
from stressrnn.engine.simulation import outputs_of
from stressrnn.engine.simulator import simulators_for
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import time_average

PerTrial = Float[np.ndarray, " trial"]
MOST_TRIALS = 1_000_000
_MOST_LEVELS, _FEWEST_LEVELS, _MOST_BINS = 25, 4, 400
_MOST_LAPSES = 0.45
_LEAST_GAIN = 8.1  # in log likelihood over a flat line: p < 0.001 with three more parameters
_FITTED = ("bias", "threshold", "lapse_low", "lapse_high")


@suggests_keywords
def choices(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    n_trials: int = 4000,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """Record a network's choice on each trial, as a lab would an animal's.

    Args:
        network: The network.
        task: One with two answers and signed `evidence` in its metadata.
        stress, n_trials, seed, engine: As for `evaluate`.

    Returns:
        A row for each trial, with the task's metadata and scores. `choice` is 1 for the answer
        that positive evidence calls for, 0 for the other, and NaN for none.

    Example:
        >>> trials = sr.analysis.choices(net, task, n_trials=200)
        >>> print(trials.groupby("evidence")["choice"].mean()[0.512])
        1.0
    """
    [simulator] = simulators_for([network], task, stress, [seed], engine)
    (negative, positive), parts = outputs_by_sign(task), []
    for trials in task.blocks(limits.count(n_trials, "n_trials", MOST_TRIALS), seed):
        outputs = outputs_of(simulator, trials)
        finite = np.isfinite(outputs)
        chosen = task.chosen_output(trials, np.where(finite, outputs, 0))
        answered = np.isin(chosen, (negative, positive)) & (finite.all(axis=2) | ~trials.valid).all(
            axis=1
        )
        columns = {name: values for name, values in trials.metadata.items() if values.ndim == 1}
        columns |= task.credit(trials, outputs)
        parts.append(
            pd.DataFrame(columns).assign(choice=np.where(answered, chosen == positive, np.nan))
        )
    return pd.concat(parts, ignore_index=True)


def outputs_by_sign(task: Task) -> tuple[int, int]:
    """The outputs that are right for negative and for positive evidence."""
    trials, name = task.sample(min(200, task.block_size)), type(task).__name__
    evidence = trials.metadata.get("evidence", np.zeros(()))
    if task.n_outputs < 2 or evidence.ndim != 1 or "decision" not in trials.epochs:
        raise InputError(
            f"a psychometric curve needs two outputs, an epoch `decision` and metadata `evidence`, "
            f"which {name} does not have."
        )
    right = time_average(trials.targets, trials.epochs["decision"]).argmax(axis=1)
    above, below = set(right[evidence > 0].tolist()), set(right[evidence < 0].tolist())
    if len(above) != 1 or len(below) != 1 or above == below:
        raise InputError(
            f"a psychometric curve needs signed evidence, but in {name} the sign of the metadata "
            "`evidence` does not tell the right answer."
        )
    return below.pop(), above.pop()


@dataclasses.dataclass(frozen=True)
class PsychometricFit:
    """A cumulative normal with a lapse rate at either end. Call it to get its curve.

    Attributes:
        bias: The evidence at the curve's midpoint. Above 0, the choices lean to the negative side.
        threshold: The normal's SD: the evidence beyond the midpoint that gives 84% of the rise.
        lapse_low: The share of positive choices that is left at the most negative evidence.
        lapse_high: The share of negative choices that is left at the most positive.
        note: Why the four are NaN, if they are.

    Example:
        >>> fit = sr.analysis.PsychometricFit(bias=0.1, threshold=0.2, lapse_low=0, lapse_high=0)
        >>> print(fit(0.1))
        0.5
    """

    bias: float = np.nan
    threshold: float = np.nan
    lapse_low: float = np.nan
    lapse_high: float = np.nan
    note: str = ""

    def __call__(self, evidence: ArrayLike) -> Any:
        rise = scipy.special.ndtr((np.asarray(evidence) - self.bias) / self.threshold)
        return self.lapse_low + (1 - self.lapse_low - self.lapse_high) * rise


def fit_psychometric(evidence: ArrayLike, choice: ArrayLike) -> PsychometricFit:
    """Fit a psychometric function by maximum likelihood, to a network's trials or an animal's.

    Args:
        evidence: Signed, for each trial.
        choice: For each trial, 1 or 0. Trials with NaN are left out.

    Returns:
        A `PsychometricFit`. It has no values if the choices do not rise with the evidence, or
        if the midpoint of the rise lies beyond the levels tested.

    Example:
        >>> trials = sr.analysis.choices(net, task, n_trials=1000)
        >>> fit = sr.analysis.fit_psychometric(trials["evidence"], trials["choice"])
        >>> print(fit.threshold < 0.1)
        True
    """
    counts = by_level(evidence, choice, _MOST_BINS)
    if len(counts) < _FEWEST_LEVELS:
        return PsychometricFit(note=f"a fit needs choices at {_FEWEST_LEVELS} levels of evidence")
    span = np.ptp(counts["evidence"])
    x, n, positive = (counts[c].to_numpy() for c in ("evidence", "trials", "positive"))

    def curve(fitted: Any) -> PsychometricFit:
        bias, log_threshold, low, high = map(float, fitted)
        return PsychometricFit(bias * span, float(np.exp(log_threshold) * span), low, high)

    def cost(share: Any) -> float:
        """The negative log likelihood of a trial."""
        return (
            -scipy.stats.binom.logpmf(positive, n, np.clip(share, 1e-9, 1 - 1e-9)).sum() / n.sum()
        )

    sharpest = np.log(np.diff(x).min() / span / 10)
    bounds = [(x[0] / span, x[-1] / span), (sharpest, np.log(3)), *[(0, _MOST_LAPSES)] * 2]
    starts = itertools.product(np.quantile(x, [0.2, 0.5, 0.8]) / span, np.log([0.03, 0.3]))
    attempts = (
        scipy.optimize.minimize(
            lambda fitted: cost(curve(fitted)(x)),
            [bias, max(log_threshold, sharpest), 0.02, 0.02],
            method="SLSQP",
            bounds=bounds,
            tol=1e-11,
        )
        for bias, log_threshold in starts
    )
    best = min(attempts, key=lambda attempt: attempt.fun)
    fit = curve(best.x.round(9))  # so that no lapses is 0, and not 1e-17
    if n.sum() * (cost(positive.sum() / n.sum()) - best.fun) < _LEAST_GAIN:
        return PsychometricFit(note="the choices do not rise with the evidence")
    if not x[0] + span / 1000 < fit.bias < x[-1] - span / 1000:
        return PsychometricFit(note="the curve's midpoint lies beyond the evidence tested")
    return fit


def by_level(evidence: ArrayLike, choice: ArrayLike, most: int = _MOST_LEVELS) -> pd.DataFrame:
    """The `trials` and `positive` choices at each level. Many levels are pooled into `most`."""
    trials = pd.DataFrame({"evidence": np.ravel(evidence)}, dtype=float)
    if np.size(choice) != len(trials):
        raise InputError(f"{len(trials)} values of evidence need as many choices.")
    trials = trials.assign(choice=np.ravel(choice).astype(float)).dropna()
    if not trials["choice"].isin([0, 1]).all() or not np.isfinite(trials["evidence"]).all():
        raise InputError("each choice must be 1, 0 or NaN, and each evidence a finite number.")
    by = trials.groupby(levels(trials["evidence"], most))["choice"]
    return by.agg(trials="size", positive="sum").reset_index()


def levels(evidence: pd.Series, most: int = _MOST_LEVELS) -> pd.Series:
    """Each trial's evidence or, where there are many values, the middle of its bin."""
    if evidence.nunique() <= most:
        return evidence
    bins = pd.qcut(evidence, most, labels=False, duplicates="drop")
    return evidence.groupby(bins).transform("mean")


def contraction(first: ArrayLike, second: ArrayLike, choice: ArrayLike) -> float:
    """Measure how far a remembered stimulus is pulled towards the middle of its range.

    Args:
        first: The remembered stimulus, for each trial.
        second: The one that it is compared with.
        choice: 1 where the second was judged the larger, and otherwise 0. NaN is left out.

    Returns:
        1 minus the weight of the first over that of the second, in a logistic regression. It is 0
        for a perfect memory, 1 for none, and NaN if the choices do not follow the second.

    Example:
        >>> trials = sr.analysis.choices(net, task, n_trials=1000)
        >>> print(abs(sr.analysis.contraction(trials["s1"], trials["s2"], trials["choice"])) < 0.1)
        True
    """
    from sklearn.linear_model import LogisticRegression  # slow to load

    trials = pd.DataFrame(np.array([first, second, choice], float).T).dropna().to_numpy()
    stimuli, chosen = trials[:, :2], trials[:, 2]
    if not set(chosen) <= {0, 1}:
        raise InputError("each choice must be 1, 0 or NaN.")
    if len(set(chosen)) < 2:
        return np.nan
    scaled = (stimuli - stimuli.mean()) / stimuli.std()
    # The slight penalty keeps the weights of a faultless observer finite.
    model = LogisticRegression(C=1e4, solver="newton-cholesky").fit(scaled, chosen)
    gain = scipy.stats.bernoulli.logpmf(chosen, model.predict_proba(scaled)[:, 1]).sum()
    gain -= scipy.stats.bernoulli.logpmf(chosen, chosen.mean()).sum()
    [[against_first, for_second]] = model.coef_
    return (
        float(1 + against_first / for_second) if for_second > 0 and gain > _LEAST_GAIN else np.nan
    )


def behaviour(trials: pd.DataFrame) -> pd.Series:
    """Sum up the trials of `choices`.

    Args:
        trials: From `choices`, or any table with `evidence` and `choice`.

    Returns:
        `accuracy`; `positive_choices`, the share that went that way; `lean`, that of the commoner
        choice; and the four values of `fit_psychometric`. Where the trials allow, `contraction` and
        the mean `reaction_ms` too.

    Example:
        >>> sr.analysis.behaviour(sr.analysis.choices(net, task, n_trials=1000)).index[-1]
        'contraction'
    """

    def known(value: float, why_not: str) -> float | str:
        return why_not if np.isnan(value) else value

    if not {"evidence", "choice"} <= set(trials):
        raise InputError("trials must be a table with the columns `evidence` and `choice`.")
    if "accuracy" not in trials:
        is_right = 1.0 * (trials["choice"] == (trials["evidence"] > 0))
        trials = trials.assign(accuracy=is_right.where(trials["evidence"] != 0))
    fit = fit_psychometric(trials["evidence"], trials["choice"])
    positive = trials["choice"].mean()
    values = {
        "accuracy": known(trials["accuracy"].mean(), "no trial has a right answer"),
        "positive_choices": known(positive, "it never answers"),
        "lean": known(max(positive, 1 - positive), "it never answers"),
        **{name: fit.note or getattr(fit, name) for name in _FITTED},
    }
    if {"s1", "s2"} <= set(trials):
        pull = contraction(trials["s1"], trials["s2"], trials["choice"])
        values["contraction"] = known(pull, "the choices do not follow the second stimulus")
    if "reaction_ms" in trials:
        values["reaction_ms"] = known(trials["reaction_ms"].mean(), "it never answers")
    return measures(values)
