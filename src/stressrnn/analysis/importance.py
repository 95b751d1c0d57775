"""How much each unit and pathway matters: the accuracy that is lost without it.

Every test of one network has the same trials and state noise, so that only the damage differs.
"""

import itertools

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn._util import limits, progress
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn.analysis.values import measures
from stressrnn.engine.simulation import outputs_of, simulate
from stressrnn.engine.simulator import Simulator, check_network
from stressrnn.model.network import Network, check_channels
from stressrnn.tasks.task import Task

HELD = 0.9
"""The units that hold the memory are the fewest that have this share of its variance."""
_TRIALS_FOR_RATES = 200


class _Bench:
    """One network's trials, on which damaged copies of it are tested."""

    def __init__(self, network: Network, task: Task, n_trials: int, seed: int, engine: str) -> None:
        check_network(network)
        check_channels(network, task)
        self.network, self.task, self.seed, self.engine = network, task, seed, engine
        self.blocks = list(task.blocks(limits.count(n_trials, "n_trials", 100_000), seed))
        self.intact = self.accuracy(network)

    def accuracy(self, network: Network) -> float:
        simulator = Simulator(network, None, self.seed, self.engine)
        credit = [self.task.credit(b, outputs_of(simulator, b))["accuracy"] for b in self.blocks]
        return float(pd.Series(np.concatenate(credit)).mean())

    def accuracy_without(self, unit: int) -> float:
        """A unit that sends nothing is as good as gone."""
        network = self.network
        if not (network.w_rec[:, unit].any() or network.w_out[:, unit].any()):
            return self.intact
        stays = np.arange(network.n_units) != unit
        return self.accuracy(
            network.replace(w_rec=network.w_rec * stays, w_out=network.w_out * stays)
        )

    def activity(
        self, epoch: str | None
    ) -> tuple[Float[np.ndarray, " unit"], Float[np.ndarray, " unit"]]:
        """Each unit's mean rate as an epoch ends, and its variance between trials.

        By default that is the epoch `delay`. Where there is none, they are means over all steps.
        """
        trials = self.blocks[0][:_TRIALS_FOR_RATES]
        rates = simulate(self.network, trials, seed=self.seed, engine=self.engine).rates
        if epoch or trials.epochs.get("delay", np.False_).any():
            when = trials.steps_in(epoch or "delay")
            having = np.flatnonzero(when.any(axis=1))
            rates = rates[having, when.cumsum(axis=1).argmax(axis=1)[having]][:, None]
        else:
            rates = rates[:, trials.valid.mean(axis=0) == trials.valid.mean(axis=0).max()]
        with np.errstate(all="ignore"):  # trials may diverge
            return rates.mean(axis=(0, 1), dtype=float), rates.var(axis=0, dtype=float).mean(axis=0)


@suggests_keywords
def unit_importance(
    network: Network,
    task: Task,
    *,
    epoch: str | None = None,
    n_trials: int = 500,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """Remove each unit in turn, and measure the accuracy that is lost.

    Args:
        network: The network.
        task: What it does.
        epoch: Rates are read as it ends. By default `delay` or, without one, the whole trial.
        n_trials, seed, engine: As for `evaluate`.

    Returns:
        A row for each `unit`: its `cell_type`, its mean `rate`, the `accuracy`
        without it, and `accuracy_lost`.

    Example:
        >>> units = sr.analysis.unit_importance(net, task, n_trials=20)
        >>> print(units["accuracy_lost"].max() > 0.2)
        True
    """
    bench = _Bench(network, task, n_trials, seed, engine)
    units = progress.through(range(network.n_units), network.n_units, "Removing units")
    accuracy = np.array([bench.accuracy_without(unit) for unit in units])
    columns = {
        "cell_type": network.cell_type,
        "rate": bench.activity(epoch)[0],
        "accuracy": accuracy,
    }
    return pd.DataFrame(columns | {"accuracy_lost": bench.intact - accuracy}).rename_axis("unit")


@suggests_keywords
def pathway_importance(
    network: Network,
    task: Task,
    *,
    fraction: float = 0.1,
    n_trials: int = 500,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """Weaken each pathway in turn, and measure the accuracy that is lost.

    Args:
        network: The network.
        task: What it does.
        fraction: The share of its strength that every synapse of the pathway loses. 1 cuts it.
        n_trials, seed, engine: As for `evaluate`.

    Returns:
        A row for each `source` and `target` cell type, with `accuracy` and `accuracy_lost`.

    Example:
        >>> sr.analysis.pathway_importance(net, task, n_trials=20).shape
        (4, 4)
    """
    if not 0 <= fraction <= 1:
        raise InputError(f"fraction must be a share from 0 to 1, not {fraction!r}.")
    bench, rows = _Bench(network, task, n_trials, seed, engine), []
    for source, target in itertools.product(np.unique(network.cell_type).tolist(), repeat=2):
        pathway = np.outer(network.cell_type == target, network.cell_type == source)
        accuracy = bench.accuracy(network.replace(w_rec=network.w_rec * (1 - fraction * pathway)))
        rows.append((source, target, accuracy, bench.intact - accuracy))
    return pd.DataFrame(rows, columns=["source", "target", "accuracy", "accuracy_lost"])


@suggests_keywords
def concentration(
    network: Network,
    task: Task,
    *,
    epoch: str | None = None,
    n_trials: int = 500,
    seed: int = 0,
    engine: str = "auto",
) -> pd.Series:
    """Measure how few excitatory units a network's memory rests on.

    Args:
        network: The network.
        task: What it does.
        epoch: Rates are read as it ends. By default `delay` or, without one, the whole trial.
        n_trials, seed, engine: As for `evaluate`.

    Returns:
        `memory_units`, the fewest E units that hold 90% of the variance between trials; and
        `top_unit_cost`, the accuracy lost without the most active E unit.

    Example:
        >>> print(sr.analysis.concentration(net, task)["memory_units"] < 30)
        True
    """
    bench = _Bench(network, task, n_trials, seed, engine)
    excitatory = np.flatnonzero(network.sign > 0)
    rate, variance = (values[excitatory] for values in bench.activity(epoch))
    if not 0 < variance.sum() < np.inf:
        why = "excitatory rates do not vary" if variance.sum() == 0 else "some trials diverged"
        return measures({"memory_units": why, "top_unit_cost": why})
    held = np.sort(variance)[::-1].cumsum() / variance.sum()
    cost = bench.intact - bench.accuracy_without(int(excitatory[rate.argmax()]))
    return measures({"memory_units": np.sum(held < HELD) + 1, "top_unit_cost": cost})
