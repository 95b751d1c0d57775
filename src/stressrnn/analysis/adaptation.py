"""Recovery: a trained network goes on learning under lasting stress, and then without it."""

from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util import limits, seeds
from stressrnn._util.errors import suggests_keywords
from stressrnn.analysis.evaluation import evaluate
from stressrnn.analysis.values import measures
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.training.fitting import train
from stressrnn.training.recipe import Recipe

SMALLEST_LOSS = 0.02
RECOVERED = 0.9
PROBES = 16
STEPS, LEARNING_RATE = 2000, 1e-4
_USUAL = Recipe()


@suggests_keywords
def relearn(
    network: Network,
    task: Task,
    stress: Stress | None,
    *,
    n_trials: int = 1000,
    steps: int = STEPS,
    batch_size: int = _USUAL.batch_size,
    learning_rate: float = LEARNING_RATE,
    decay_fraction: float = 0.0,
    clip_norm: float = _USUAL.clip_norm,
    rate_penalty: float = _USUAL.rate_penalty,
    dropout: Any = 0,
    dale: str = _USUAL.dale,
    frozen: Any = (),
    curriculum: Any = (),
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """Let a trained network go on learning under a lasting stress, and then without it.

    Args:
        network: The trained network.
        task: What it does.
        stress: What acts on it in the first phase.
        n_trials: Test trials of each probe, the same each time.
        steps, batch_size, learning_rate, decay_fraction, clip_norm, rate_penalty, dropout, dale,
        frozen, curriculum: As for `train`, in each phase.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.

    Returns:
        `accuracy` and `r_e` by `phase` (before, stressed or lifted), and by the number of `trials`
        learned from in it.

    Example:
        >>> course = sr.analysis.relearn(net, task, sr.stress.named("r_i_up"), steps=2, n_trials=50)
        >>> course["phase"].unique().tolist()
        ['before', 'stressed', 'lifted']
    """
    recipe = Recipe(
        steps=limits.count(steps, "steps", limits.TRAINING_STEPS),
        batch_size=batch_size,
        learning_rate=learning_rate,
        decay_fraction=decay_fraction,
        clip_norm=clip_norm,
        rate_penalty=rate_penalty,
        dropout=dropout,
        dale=dale,
        frozen=frozen,
        curriculum=curriculum,
    )
    probed_at = np.unique(np.geomspace(1, recipe.steps, PROBES).round().astype(int)).tolist()

    def probe(phase: str, step: int, network: Network, stress: Stress | None) -> dict[str, Any]:
        values = evaluate(network, task, stress=stress, n_trials=n_trials, seed=seed, engine=engine)
        return {"phase": phase, "trials": step * recipe.batch_size, **values[["accuracy", "r_e"]]}

    rows = [probe("before", 0, network, None)]
    for phase, lasting in (("stressed", stress), ("lifted", None)):
        trained = train(
            network,
            task,
            stress=lasting,
            seed=seeds.derive(seed, phase),
            snapshots_at=probed_at,
            engine=engine,
            **dict(recipe),
        )
        for step, snapshot in ({0: network} | trained.snapshots).items():
            rows.append(probe(phase, step, snapshot, lasting))
        network = trained.network
    return pd.DataFrame(rows)


def recovery(course: pd.DataFrame) -> pd.Series:
    """Sum up a course of relearning.

    Args:
        course: From `relearn`.

    Returns:
        `accuracy_lost` to the stress. `trials_to_recover` 90% of that, interpolated between probes,
        and infinite if it never happens. And how far the network is from where it began at the
        moment that the stress is lifted: `accuracy_rebound`, and `r_e_rebound` in percent.

    Example:
        >>> course = sr.analysis.relearn(net, task, sr.stress.named("r_e_down"), steps=2)
        >>> print(sr.analysis.recovery(course)["accuracy_lost"] > 0)
        True
    """
    before, stressed, lifted = (
        course[course["phase"] == p] for p in ("before", "stressed", "lifted")
    )
    accuracy, trials = stressed["accuracy"].to_numpy(), stressed["trials"].to_numpy()
    was, now = before.iloc[0], lifted.iloc[0]
    lost = was["accuracy"] - accuracy[0]
    goal = accuracy[0] + RECOVERED * lost
    needed: float | str = np.inf
    if not lost >= SMALLEST_LOSS:
        needed = (
            f"stress cost less than {SMALLEST_LOSS} in accuracy, so there is nothing to recover"
        )
    elif (accuracy >= goal).any():
        k = int((accuracy >= goal).argmax())
        needed = float(np.interp(goal, accuracy[k - 1 : k + 1], trials[k - 1 : k + 1]))
    usable = 0 < was["r_e"] < np.inf
    summary = measures(
        {
            "accuracy_lost": lost,
            "trials_to_recover": needed,
            "accuracy_rebound": now["accuracy"] - was["accuracy"],
            "r_e_rebound": 100 * (now["r_e"] / was["r_e"] - 1) if usable else "r_e had no baseline",
        }
    )
    if needed == np.inf:
        summary.attrs["missing"]["trials_to_recover"] = f"not recovered in {trials[-1]:,} trials"
    return summary
