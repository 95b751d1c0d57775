"""Estimates of time and disk. Costs are in test trials of 100 steps on 200 units."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stressrnn import examples, stress
from stressrnn._util.progress import duration
from stressrnn._util.words import counted
from stressrnn.analysis.evaluation import evaluate
from stressrnn.engine.gpu_engine import GpuEngine, fits_the_kernel
from stressrnn.engine.jax_engine import JaxEngine
from stressrnn.study.plan import Plan, PlannedCohort, PlannedMeasurement
from stressrnn.tasks import DelayedComparison
from stressrnn.tasks.catalog import TaskSpec

# Rough ratios of times on the compiled engine.
_TRAINING_TRIAL = 2.4
_JAX_ENGINE = 8.0
_JOB = 500
_CARD_SECONDS, _CARD_SECONDS_WITHOUT_KERNEL = 3.5e-6, 9.4e-6  # for a training trial
_TIMED_TRIALS = 1000
_RESULT_BYTES, _REPORT_BYTES = 1_000, 5_000_000


@dataclasses.dataclass(frozen=True, repr=False)
class Estimate:
    """What a study would take. `print` it for that in words.

    Attributes:
        cohorts: A row for each, with its `networks` and how many are left `to_train`.
        to_measure: Networks with some measurement left.
        seconds: On this machine, from a trial timed here and now.
        megabytes: Of the finished run folder.

    Example:
        >>> sr.plan_study("demo").cohorts["networks"].tolist()
        [4, 4]
    """

    cohorts: pd.DataFrame
    to_measure: int
    seconds: float
    megabytes: float
    workers: int
    engine: str
    out: Path
    notes: list[str]

    def __repr__(self) -> str:
        lines = [*self.notes, f"{'networks':>9} {'to train':>9}  cohort"]
        lines += [f"{c.networks:9,} {c.to_train:9,}  {c.cohort}" for c in self.cohorts.itertuples()]
        lines += [
            f"{counted(self.cohorts['networks'].sum(), 'distinct network')} in "
            f"{counted(len(self.cohorts), 'cohort')}.",
            left_to_do(self.cohorts["to_train"].sum(), self.to_measure),
            f"Estimated time: {duration(self.seconds)} on {self.workers} of this machine's cores, "
            f"with {self.engine}. Estimated disk: {self.megabytes:,.0f} MB in {self.out}.",
        ]
        return "\n".join(lines)


def left_to_do(to_train: int, to_measure: int) -> str:
    return f"Left to do: train {to_train:,} and measure {counted(to_measure, 'network')}."


def cost(planned: PlannedCohort, items: Sequence[PlannedMeasurement]) -> float:
    """Of measuring one network or, with no items, of training it."""
    cohort = planned.cohort
    if items:
        trials = sum(item.measurement.work() * _length(item.task) for item in items)
    else:
        recipe = cohort.recipe
        trials = _TRAINING_TRIAL * recipe.steps * recipe.batch_size * _length(cohort.task)
    size = cohort.labels(0)["n_units"] / 200
    per_trial = 0.2 + 0.45 * size + 0.35 * size**2  # larger networks learn sparser activity
    return _JOB + trials * per_trial * (_JAX_ENGINE if JaxEngine.name in planned.engines else 1)


def card_seconds(planned: PlannedCohort) -> float:
    """Of training one group on a GPU, scaled from an H100. A group costs the same when not full."""
    cohort = planned.cohort
    size = cohort.circuit.n_units / 200
    stress = cohort.trained_under.operator()
    is_timed = bool(stress and stress.epochs)
    has_kernel = not is_timed and fits_the_kernel(
        next(cohort.examples()).cells, cohort.circuit.n_units
    )
    per_trial = _CARD_SECONDS if has_kernel else _CARD_SECONDS_WITHOUT_KERNEL * max(size, size**2)
    trials = cohort.recipe.steps * cohort.recipe.batch_size * _length(cohort.task)
    return GpuEngine.group_sizes[0] * trials * per_trial


def seconds_per_cost(engine: str) -> float:
    """Timed here and now, on an example network."""
    task, network = DelayedComparison(), examples.load("naive")
    mild, times = stress.named("w_i_to_e_up", 0.1), []
    for _ in range(3):
        start = time.process_time()
        evaluate(network, task, stress=mild, n_trials=_TIMED_TRIALS, engine=engine)
        times.append(time.process_time() - start)
    return min(times) / _TIMED_TRIALS / (_JAX_ENGINE if engine == JaxEngine.name else 1)


def disk_bytes(plan: Plan) -> float:
    total = float(_REPORT_BYTES)
    for planned in plan.cohorts.values():
        units, results = planned.cohort.labels(0)["n_units"], sum(map(len, planned.items.values()))
        total += planned.size * (5 * units**2 + 40 * units + 12_000 + _RESULT_BYTES * results)
    return total


def _length(task: TaskSpec) -> float:
    return task.build().n_steps / 100
