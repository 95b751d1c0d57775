"""What a fitted readout can still get from a network: the memory, and the answer."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose, suggests_keywords
from stressrnn.analysis.values import measures
from stressrnn.engine.simulation import Run
from stressrnn.tasks.trials import time_average

FOLDS = 5
TIMES = 10
FEWEST_TRIALS = 10 * FOLDS
_PENALTIES = np.logspace(-4, 3, 8)  # in units of the rates' total variance
_RUNAWAY = 1e12


@suggests_keywords
def decode(
    run: Run, *, epoch: str = "delay", what: str = "remembered", n_times: int = TIMES
) -> pd.Series:
    """Ask how well a linear readout of the rates recovers the stimulus, through an epoch.

    Args:
        run: From `simulate`, with at least 50 trials.
        epoch: When to read out.
        what: The name of the trials' metadata to recover. Whole numbers and text are categories.
        n_times: How many times to try, up to the end of the shortest such epoch.

    Returns:
        The cross-validated R^2 of ridge regression, by ms since the epoch began. A time at which
        some trial has diverged is NaN.

    Example:
        >>> curve = sr.analysis.decode(sr.simulate(net, task.sample(200)), n_times=2)
        >>> print(curve.iloc[-1] > 0.8)
        True
    """
    trials = run.trials
    limits.count(len(trials), "the number of trials to decode", limits.TRIALS, least=FEWEST_TRIALS)
    when = trials.epochs[choose(epoch, trials.epochs, "epoch")]
    stimulus = trials.metadata[choose(what, trials.metadata, "metadata")]
    if stimulus.dtype.kind != "f":
        stimulus = (stimulus[:, None] == np.unique(stimulus)).astype(float)
    onset, length = when.argmax(axis=1), int(when.sum(axis=1).min())
    if not length:
        raise InputError(f"some trials have no epoch {epoch!r} to decode in.")
    scores = {}
    steps = np.linspace(0, length - 1, limits.count(n_times, "n_times", 10_000)).round()
    for step in np.unique(steps):
        rates = run.rates[np.arange(len(trials)), onset + int(step)].astype(float)
        scores[(step + 1) * run.network.dt_ms] = _explained(rates, stimulus)
    return pd.Series(scores, name="r2").rename_axis("time_ms")


def _explained(
    rates: Float[np.ndarray, "trial unit"], stimulus: Float[np.ndarray, "trial *component"]
) -> float:
    # scikit-learn takes a second to load, which only those who decode should wait for.
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score
    from sklearn.model_selection import KFold, cross_val_predict

    if not np.abs(rates).max() < _RUNAWAY:
        return np.nan
    rates = rates[:, np.ptp(rates, axis=0) > 0]
    if not rates.size:
        return 0.0
    ridge = RidgeCV(alphas=_PENALTIES * rates.var(axis=0).sum())
    return r2_score(stimulus, cross_val_predict(ridge, rates, stimulus, cv=KFold(FOLDS)))


def refit_threshold(run: Run) -> pd.Series:
    """Ask how much of a loss in accuracy is only a bias toward one of two choices.

    A new threshold on the difference of the two outputs is fitted on other trials than it scores.

    Args:
        run: From `simulate`, on a task with two outputs and an epoch `decision`.

    Returns:
        The run's own `accuracy`, and `accuracy_refit` with the new threshold.

    Example:
        >>> run = sr.simulate(net, task.sample(200), stress=sr.stress.named("w_i_to_e_up"))
        >>> list(sr.analysis.refit_threshold(run).index)
        ['accuracy', 'accuracy_refit']
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import RobustScaler

    if run.outputs.shape[2] != 2 or "decision" not in run.trials.epochs:
        raise InputError("refitting a threshold needs two outputs and an epoch named 'decision'.")
    decision = run.trials.epochs["decision"]
    with np.errstate(invalid="ignore"):
        given, wanted = (
            np.diff(time_average(x, decision))[:, 0] for x in (run.outputs, run.trials.targets)
        )
    given, second = given[wanted != 0], wanted[wanted != 0] > 0
    sound = np.abs(given) < _RUNAWAY
    if not len(given):
        return measures(
            dict.fromkeys(("accuracy", "accuracy_refit"), "no trial has a right answer")
        )
    credit = np.where(sound, (1 + np.sign(given) * np.where(second, 1, -1)) / 2, 0)
    if np.bincount(second[sound], minlength=2).min() < 2 * FOLDS:
        return measures(
            {"accuracy": credit.mean(), "accuracy_refit": "too few sound trials of each answer"}
        )
    model = make_pipeline(RobustScaler(), LogisticRegression(C=100))
    answers = cross_val_predict(model, given[sound, None], second[sound], cv=FOLDS)
    return measures(
        {"accuracy": credit.mean(), "accuracy_refit": (answers == second[sound]).sum() / len(given)}
    )
