"""Each candidate mechanism's effect on some networks, simulated once for any signatures."""

from collections.abc import Iterable, Sequence

import pandas as pd

from stressrnn import seeds, stress
from stressrnn.analysis.evaluation import evaluate
from stressrnn.analysis.signatures import magnitudes_of, with_pairs
from stressrnn.engine.rig import check_cohort
from stressrnn.network import Network
from stressrnn.operator_names import spelling
from stressrnn.settings import as_list
from stressrnn.tasks.task import Task, check_task


def responses(
    networks: Network | Sequence[Network],
    task: Task,
    *,
    candidates: Iterable[str] = stress.SCALINGS,
    pairs: bool = False,
    deltas: Sequence[float] | None = None,
    dispersion: float = stress.DISPERSION,
    n_trials: int = 400,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """The input of `screen`: rows of `network`, `stress`, `delta`, `metric` and `value`.

    The column `chance` lets `screen` tell whether the networks do the task.
    """
    check_task(task)
    networks = as_list(networks)
    check_cohort(networks, range(len(networks)))
    names = [spelling(name) for name in as_list(candidates)]
    conditions: dict[tuple[str, float], stress.Stress | None] = {("none", 0.0): None}
    for name in with_pairs(names) if pairs else names:
        conditions |= {
            (name, d): stress.named(name, d, dispersion) for d in magnitudes_of(name, deltas)
        }
    for network in networks:
        for operator in filter(None, conditions.values()):
            operator.check_fits(network.sign, network.cell_type, task.example.epochs)
    evaluated = {
        (k, *condition): evaluate(
            network,
            task,
            stress=operator,
            n_trials=n_trials,
            seed=seeds.derive(seed, k),
            engine=engine,
        )
        for k, network in enumerate(networks)
        for condition, operator in conditions.items()
    }
    table = pd.concat(evaluated, names=["network", "stress", "delta"]).reset_index()
    return table.assign(chance=task.chance)
