"""`evaluate`: a network's measures over many trials, a block at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from stressrnn import limits
from stressrnn.analysis.metrics import Metric
from stressrnn.analysis.trial_measures import PerTrial, TrialMeasures
from stressrnn.analysis.values import measures, median
from stressrnn.engine.rig import Rack, rigs_for
from stressrnn.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials


def evaluate(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    n_trials: int = 2000,
    realisations: int = 1,
    seed: int = 0,
    engine: str = "auto",
) -> pd.Series:
    """Performance, rates, drives and energy on the trials of `task.sample(n_trials, seed)`.

    Each trial runs `realisations` times, with fresh stress and state noise, and its values are
    averaged. Accuracy, energy, costs and a task's own scores are then means over trials; the rest
    are medians.
    A measure that has no value is NaN, with its reason in `.attrs["missing"]`.
    """
    sizes = {"n_trials": n_trials, "realisations": realisations}
    return evaluate_cohort([network], task, seeds=[seed], stress=stress, engine=engine, **sizes)[0]


def evaluate_cohort(
    networks: Sequence[Network],
    task: Task,
    *,
    seeds: Sequence[int],
    stress: Stress | None = None,
    n_trials: int = 2000,
    realisations: int = 1,
    engine: str = "auto",
) -> list[pd.Series]:
    """`evaluate` for networks of one shape, each with its own seed. On a GPU they run at once."""
    n_trials = limits.count(n_trials, "n_trials", limits.TRIALS)
    realisations = limits.count(realisations, "realisations", limits.TRIALS // n_trials)
    rack = Rack(rigs_for(networks, task, stress, seeds, engine))
    measurers = [TrialMeasures(network, task) for network in networks]
    size = 4 * (len(measurers[0].pathways) + 8) * n_trials * len(networks)
    limits.check_memory(size, f"the medians of {n_trials:,} trials", "Lower n_trials.")

    tallies = [_Tally(measurer.table) for measurer in measurers]
    for blocks in zip(*(task.blocks(n_trials, seed) for seed in seeds), strict=True):
        means = [_Mean(len(blocks[0]), measurer.table) for measurer in measurers]
        for repeated in _repeats(blocks, realisations, task.block_size):
            for chunk in rack.observe(repeated):
                for mean, measurer, (trials, seen) in zip(means, measurers, chunk, strict=True):
                    arrays = map(np.asarray, (seen.outputs, seen.drives, seen.mean_rates))
                    mean.add(measurer(trials, *arrays))
        for tally, mean in zip(tallies, means, strict=True):
            tally.add(mean.result())
    return [tally.result(network) for tally, network in zip(tallies, networks, strict=True)]


def _repeats(blocks: Sequence[Trials], times: int, size: int) -> Iterator[Sequence[Trials]]:
    """Each block `times` over, in batches of about `size` trials."""
    together = min(times, max(1, size // len(blocks[0])))
    full, rest = divmod(times, together)
    yield from [[Trials.join([block] * together) for block in blocks]] * full
    if rest:
        yield [Trials.join([block] * rest) for block in blocks]


class _Mean:
    """Each trial's mean over its realisations, which arrive in turn. Counts are summed."""

    def __init__(self, n: int, table: dict[str, Metric]) -> None:
        self.n, self.table, self.position = n, table, 0
        self.sums: PerTrial = defaultdict(lambda: np.zeros(n))
        self.counts: PerTrial = defaultdict(lambda: np.zeros(n))

    def add(self, values: PerTrial) -> None:
        start, self.position = self.position, self.position + len(values["accuracy"])
        trial = np.arange(start, self.position) % self.n
        for name, value in values.items():
            known = ~np.isnan(value)
            self.sums[name] += np.bincount(trial, np.where(known, value, 0), self.n)
            self.counts[name] += np.bincount(trial, known, self.n)

    def result(self) -> PerTrial:
        with np.errstate(invalid="ignore"):
            return {
                name: total if self.table[name].reduce == "sum" else total / self.counts[name]
                for name, total in self.sums.items()
            }


class _Tally:
    """Running float64 sums for means. Only the medians keep a number for each trial."""

    def __init__(self, table: dict[str, Metric]) -> None:
        self.table = table
        self.sums: dict[str, float] = defaultdict(float)
        self.counts: dict[str, int] = defaultdict(int)
        self.kept: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, values: PerTrial) -> None:
        for name, value in (values | {"accuracy_median": values["accuracy"]}).items():
            known = value[~np.isnan(value)]
            self.counts[name] += len(known)
            if self.table[name].reduce != "median":
                self.sums[name] += known.sum()
            else:
                with np.errstate(over="ignore"):
                    self.kept[name].append(known.astype(np.float32))

    def result(self, network: Network) -> pd.Series:
        values: dict[str, float | str] = {}
        for name, count in self.counts.items():
            metric = self.table[name]
            if metric.family in ("energy", "cost") and network.activation == "tanh":
                values[name] = "energy is undefined for tanh units, whose rates can be negative"
            elif not count:
                values[name] = metric.undefined
            elif name in self.kept:
                values[name] = median(np.concatenate(self.kept[name]))
            else:
                values[name] = self.sums[name] / (1 if metric.reduce == "sum" else count)
        return measures(values)
