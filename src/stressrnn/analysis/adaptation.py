"""Recovery: a trained network goes on learning under lasting stress, and then without it."""

from typing import Any

import numpy as np
import pandas as pd

from stressrnn import limits, seeds
from stressrnn.analysis.evaluation import evaluate
from stressrnn.analysis.values import measures
from stressrnn.network import Network
from stressrnn.recipe import Recipe
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.training import train

SMALLEST_LOSS = 0.02
RECOVERED = 0.9
_PROBES = 16


def relearn(
    network: Network,
    task: Task,
    stress: Stress | None,
    *,
    n_trials: int = 1000,
    seed: int = 0,
    engine: str = "auto",
    **recipe: Any,
) -> pd.DataFrame:
    """`accuracy` and `r_e` by `phase` (before, stressed, lifted) and `trials` learned from in it.

    Each phase trains with `recipe`: by default 2,000 steps at a constant rate of 1e-4. Every
    probe has the same `n_trials` test trials.
    """
    recipe = {"steps": 2000, "learning_rate": 1e-4, "decay_fraction": 0} | recipe
    checked = Recipe(**recipe)
    steps = limits.count(checked.steps, "steps", limits.TRAINING_STEPS)
    probes = np.unique(np.geomspace(1, steps, _PROBES).round().astype(int)).tolist()

    def probe(phase: str, step: int, network: Network, stress: Stress | None) -> dict[str, Any]:
        found = evaluate(network, task, stress=stress, n_trials=n_trials, seed=seed, engine=engine)
        return {"phase": phase, "trials": step * checked.batch_size, **found[["accuracy", "r_e"]]}

    rows = [probe("before", 0, network, None)]
    for phase, lasting in (("stressed", stress), ("lifted", None)):
        options = {"seed": seeds.derive(seed, phase), "engine": engine, "snapshots_at": probes}
        trained = train(network, task, stress=lasting, **options | recipe)
        rows += [probe(phase, *at, lasting) for at in ({0: network} | trained.snapshots).items()]
        network = trained.network
    return pd.DataFrame(rows)


def recovery(course: pd.DataFrame) -> pd.Series:
    """Measures of a course from `relearn`.

    `trials_to_recover` is when accuracy first regains 90% of `accuracy_lost`, interpolated between
    probes, and infinite if it never does. The rebounds are the changes from before the stress at
    the moment it is lifted: of accuracy, and of `r_e` in percent.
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
    found = measures(
        {
            "accuracy_lost": lost,
            "trials_to_recover": needed,
            "accuracy_rebound": now["accuracy"] - was["accuracy"],
            "r_e_rebound": 100 * (now["r_e"] / was["r_e"] - 1) if usable else "r_e had no baseline",
        }
    )
    if needed == np.inf:
        found.attrs["missing"]["trials_to_recover"] = f"not recovered in {trials[-1]:,} trials"
    return found
