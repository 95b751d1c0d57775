"""Each candidate mechanism's effect on some networks, simulated once for any signatures."""

from collections.abc import Iterable, Sequence

import pandas as pd

from stressrnn import stress
from stressrnn._util import cores, limits, seeds
from stressrnn._util.errors import suggests_keywords
from stressrnn._util.settings import as_list
from stressrnn.analysis.evaluation import measured
from stressrnn.engine.simulator import check_cohort, simulators_for
from stressrnn.model.network import Network
from stressrnn.screening.candidates import CANDIDATES, magnitudes_of, with_pairs
from stressrnn.stress.names import spelling
from stressrnn.tasks.task import Task, check_task


@suggests_keywords
def responses(
    networks: Network | Sequence[Network],
    task: Task,
    *,
    candidates: Iterable[str | type] = CANDIDATES,
    pairs: bool = False,
    deltas: Sequence[float] | None = None,
    dispersion: float = 0,
    n_trials: int = 400,
    seed: int = 0,
    engine: str = "auto",
    workers: int | None = None,
) -> pd.DataFrame:
    """Simulate what each candidate mechanism does to some networks, once for any signatures.

    Args:
        networks: One network, or several.
        task: What they do.
        candidates: Names of operators. By default, the screen's 38.
        pairs: Whether to simulate each two of them together too, at equal magnitudes.
        deltas: Magnitudes to simulate. By default 14, from 0 to 2.
        dispersion: Coefficient of variation of the operators' factors. With any, they
            perturb a network even at a magnitude of 0.
        n_trials: Trials under each condition.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.
        workers: Cores to use. By default, all.

    Returns:
        The input of `screen`: rows of `network`, `stress`, `delta`, `metric`, `value` and `chance`.

    Example:
        >>> responses = sr.analysis.responses(net, task, candidates="r_i_up", deltas=[0.1, 0.3])
        >>> responses["delta"].unique().tolist()
        [0.0, 0.1, 0.3]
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
    n_trials = limits.count(n_trials, "n_trials", limits.TRIALS)

    def respond(run: tuple[int, str, float], advance: cores.Advance) -> pd.Series:
        k, its_seed = run[0], seeds.derive(seed, run[0])
        [simulator] = simulators_for([networks[k]], task, conditions[run[1:]], [its_seed], engine)
        return measured(simulator, task, its_seed, n_trials, 1, advance)

    runs = [(k, *condition) for k in range(len(networks)) for condition in conditions]
    values = cores.spread(respond, runs, workers, len(runs) * n_trials, "Simulating")
    evaluated = dict(zip(runs, values, strict=True))
    table = pd.concat(evaluated, names=["network", "stress", "delta"]).reset_index()
    return table.assign(chance=task.chance)
