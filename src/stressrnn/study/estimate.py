"""Estimates of time and disk. Costs are in test trials of 100 steps on 200 units."""

import time
from collections.abc import Sequence

import stressrnn
from stressrnn.study.plan import Item, Plan, Planned
from stressrnn.tasks.catalog import TaskSpec

# Rough ratios of times on the compiled engine.
_TRAINING_TRIAL = 2.4
_JAX_ENGINE = 8.0
_JOB = 500
_TIMED_TRIALS = 1000
_RESULT_BYTES, _REPORT_BYTES = 1_000, 5_000_000


def cost(planned: Planned, items: Sequence[Item]) -> float:
    """Of measuring one network or, with no items, of training it."""
    cohort = planned.cohort
    if items:
        trials = sum(item.measurement.work() * _length(item.task) for item in items)
    else:
        recipe = cohort.recipe
        trials = _TRAINING_TRIAL * recipe.steps * recipe.batch_size * _length(cohort.task)
    size = cohort.labels(0)["n_units"] / 200
    per_trial = 0.2 + 0.45 * size + 0.35 * size**2  # larger networks learn sparser activity
    return _JOB + trials * per_trial * (_JAX_ENGINE if planned.uncovered else 1)


def seconds_per_cost(engine: str) -> float:
    """Timed here and now, on an example network."""
    task, network = stressrnn.tasks.DelayedComparison(), stressrnn.examples.load("naive")
    stress, times = stressrnn.stress.named("w_i_to_e_up", 0.1), []
    for _ in range(3):
        start = time.process_time()
        stressrnn.evaluate(network, task, stress=stress, n_trials=_TIMED_TRIALS, engine=engine)
        times.append(time.process_time() - start)
    return min(times) / _TIMED_TRIALS


def disk_bytes(plan: Plan) -> float:
    total = float(_REPORT_BYTES)
    for planned in plan.cohorts.values():
        units, results = planned.cohort.labels(0)["n_units"], sum(map(len, planned.items.values()))
        total += planned.size * (5 * units**2 + 40 * units + 12_000 + _RESULT_BYTES * results)
    return total


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _length(task: TaskSpec) -> float:
    return task.build().n_steps / 100
