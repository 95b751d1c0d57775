"""`evaluate`: a network's measures over many trials, a block at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from stressrnn._util import cores, limits
from stressrnn._util.errors import suggests_keywords
from stressrnn._util.settings import as_list
from stressrnn.analysis.metrics import Metric, table_for
from stressrnn.analysis.trial_measures import PerTrial, Populations, Recording, measure_trials
from stressrnn.analysis.values import interquartile_mean, measures, median
from stressrnn.engine.simulator import Simulator, simulators_for
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task, check_task
from stressrnn.tasks.trials import Trials

_FROM_EVERY_TRIAL = ("median", "typical")


@suggests_keywords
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
    """Measure a network's performance, rates, drives and energy over many trials.

    Args:
        network: The network.
        task: It runs the trials of `task.sample(n_trials, seed)`.
        stress: What acts on it. None is the baseline.
        n_trials: Different trials.
        realisations: Runs of each trial, each with fresh stress and state noise. They are averaged.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.

    Returns:
        A value for each metric. Accuracy, energy, costs and a task's own scores are means over
        trials. The rest are medians on the paper's task, and interquartile means on others. One
        that has no value is NaN, with its reason in `.attrs["missing"]`.

    Example:
        >>> stressed = sr.evaluate(net, task, stress=sr.stress.named("w_i_to_e_up", 0.5))
        >>> print(stressed["r_e"] < sr.evaluate(net, task)["r_e"])
        True
    """
    [values] = evaluate_cohort(
        [network],
        task,
        seeds=[seed],
        stress=stress,
        n_trials=n_trials,
        realisations=realisations,
        engine=engine,
    )
    return values


@suggests_keywords
def evaluate_cohort(
    networks: Sequence[Network],
    task: Task,
    *,
    seeds: Sequence[int],
    stress: Stress | None = None,
    n_trials: int = 2000,
    realisations: int = 1,
    engine: str = "auto",
    workers: int | None = None,
) -> list[pd.Series]:
    """Evaluate several networks, one on each core.

    Args:
        networks: The networks.
        task: What they do.
        seeds: One for each network.
        stress, n_trials, realisations, engine: As for `evaluate`.
        workers: Cores to use. By default, all.

    Returns:
        What `evaluate` gives for each.

    Example:
        >>> both = [net, sr.examples.load("resilient")]
        >>> pd.DataFrame(sr.evaluate_cohort(both, task, seeds=[0, 1], n_trials=100))["r_e"].size
        2
    """
    n_trials = limits.count(n_trials, "n_trials", limits.TRIALS)
    realisations = limits.count(realisations, "realisations", limits.TRIALS // n_trials)
    simulators = simulators_for(networks, task, stress, seeds, engine)
    seeds = list(seeds)

    def measure(k: int, advance: cores.Advance) -> pd.Series:
        return measured(simulators[k], task, seeds[k], n_trials, realisations, advance)

    total = n_trials * realisations * len(simulators)
    return cores.spread(measure, range(len(simulators)), workers, total, "Evaluating")


def measured(
    simulator: Simulator,
    task: Task,
    seed: int,
    n_trials: int,
    realisations: int,
    advance: cores.Advance,
) -> pd.Series:
    """Run the trials of this seed, and sum them up."""
    network = simulator.network
    populations, table = Populations(network), table_for(network.cell_type, task)
    n_medians = sum(metric.reduce in _FROM_EVERY_TRIAL for metric in table.values())
    size = 4 * n_medians * n_trials
    limits.check_memory(size, f"the medians of {n_trials:,} trials", "Lower n_trials.")

    tally = _Tally(table)
    for block in task.blocks(n_trials, seed):
        mean = _Mean(len(block), table)
        for repeated in _repeats(block, realisations, task.block_size):
            for trials, seen in simulator.observe(repeated):
                outputs, drives, rates = map(
                    np.asarray, (seen.outputs, seen.drives, seen.mean_rates)
                )
                with np.errstate(all="ignore"):  # trials may diverge
                    recording = Recording(populations, trials, outputs, drives, rates, seen.batch)
                    mean.add(measure_trials(recording, task, table))
            advance(len(repeated))
        tally.add(mean.result())
    return tally.result(network, task)


@suggests_keywords
def accuracy_by(
    network: Network,
    task: Task,
    setting: str,
    values: Iterable[float],
    *,
    stress: Stress | None = None,
    n_trials: int = 2000,
    realisations: int = 1,
    seed: int = 0,
    engine: str = "auto",
) -> pd.Series:
    """Measure accuracy along one of a task's settings, as for a psychometric or a delay curve.

    Args:
        network: The network.
        task: The task to vary.
        setting: Such as `evidence` or `delay_ms`.
        values: The values to give it.
        stress, n_trials, realisations, seed, engine: As for `evaluate`.

    Returns:
        Accuracy by value.

    Example:
        >>> curve = sr.analysis.accuracy_by(net, task, "evidence", [0.01, 0.5], n_trials=200)
        >>> print(curve[0.01] < curve[0.5])
        True
    """
    check_task(task)
    tasks = {value: task.replace(**{setting: value}) for value in as_list(values)}
    curve = {}
    for value, varied in tasks.items():
        curve[value] = evaluate(
            network,
            varied,
            stress=stress,
            n_trials=n_trials,
            realisations=realisations,
            seed=seed,
            engine=engine,
        )["accuracy"]
    return pd.Series(curve, name="accuracy").rename_axis(setting)


def _repeats(block: Trials, times: int, size: int) -> Iterator[Trials]:
    """The block `times` over, in batches of about `size` trials."""
    together = min(times, max(1, size // len(block)))
    full, rest = divmod(times, together)
    yield from [Trials.join([block] * together)] * full
    if rest:
        yield Trials.join([block] * rest)


class _Mean:
    """Each trial's mean over its realisations, which arrive in turn. Counts are summed."""

    def __init__(self, n: int, table: dict[str, Metric]) -> None:
        self.n, self.table, self.position = n, table, 0
        self.sums: dict[str, PerTrial] = defaultdict(lambda: np.zeros(n))
        self.counts: dict[str, PerTrial] = defaultdict(lambda: np.zeros(n))

    def add(self, values: dict[str, PerTrial]) -> None:
        start, self.position = self.position, self.position + len(values["accuracy"])
        trial = np.arange(start, self.position) % self.n
        for name, value in values.items():
            known = ~np.isnan(value)
            self.sums[name] += np.bincount(trial, np.where(known, value, 0), self.n)
            self.counts[name] += np.bincount(trial, known, self.n)

    def result(self) -> dict[str, PerTrial]:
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
        self.kept: dict[str, list[PerTrial]] = defaultdict(list)

    def add(self, values: dict[str, PerTrial]) -> None:
        for name, value in (values | {"accuracy_median": values["accuracy"]}).items():
            known = value[~np.isnan(value)]
            self.counts[name] += len(known)
            if self.table[name].reduce not in _FROM_EVERY_TRIAL:
                self.sums[name] += known.sum()
            else:
                with np.errstate(over="ignore"):
                    self.kept[name].append(known.astype(np.float32))

    def result(self, network: Network, task: Task) -> pd.Series:
        values: dict[str, float | str] = {}
        for name, count in self.counts.items():
            metric = self.table[name]
            if metric.family in ("energy", "cost") and network.activation == "tanh":
                values[name] = "energy is undefined for tanh units, whose rates can be negative"
            elif not count:
                values[name] = metric.undefined
            elif name in self.kept:
                by_median = metric.reduce == "median" or task.typical == "median"
                middle = median if by_median else interquartile_mean
                values[name] = middle(np.concatenate(self.kept[name]))
            else:
                values[name] = self.sums[name] / (1 if metric.reduce == "sum" else count)
        return measures(values)
