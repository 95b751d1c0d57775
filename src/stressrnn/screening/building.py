"""Making a reference: of a user's networks, or the shipped one."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float, Integer

from stressrnn import stress
from stressrnn._util import cores, seeds
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn._util.settings import as_list
from stressrnn.analysis.values import learned
from stressrnn.engine.simulator import check_cohort
from stressrnn.model import populations
from stressrnn.model.network import Network, check_channels
from stressrnn.screening import measures, members
from stressrnn.screening.candidates import CANDIDATES, OF_PV_AND_SST, magnitudes_of
from stressrnn.screening.probe import Probe
from stressrnn.screening.reference import SHIPPED, Reference, as_log_ratios
from stressrnn.stress.names import parse, spelling
from stressrnn.tasks.task import Task, check_task

_ACCURACY = [measures.OF_A_REFERENCE.index(name) for name in measures.ACCURACIES]
_RATES = [measures.OF_A_REFERENCE.index(name) for name in ("rate_e", "rate_i")]


@suggests_keywords
def reference(
    networks: Network | Sequence[Network],
    task: Task,
    *,
    candidates: Iterable[str | type] | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Reference:
    """Simulate a reference of your own networks, for `sr.screen` to use.

    Args:
        networks: One network, or several.
        task: What they do.
        candidates: Names of operators, yours among them. By default, the shipped reference's.
        seed: Sets the trials and the state noise.
        workers: Cores to use. By default, all.

    Returns:
        A `Reference`.

    Example:
        >>> mine = sr.analysis.reference(net, task, candidates=["r_i_up", "prune_e_to_e"])
        >>> list(mine.deltas)
        ['r_i_up', 'prune_e_to_e']
    """
    check_task(task)
    networks = as_list(networks)
    check_cohort(networks, range(len(networks)))
    if candidates is None:
        candidates = [n for n in CANDIDATES + OF_PV_AND_SST if _has_its_cells(networks[0], n)]
    names = list(dict.fromkeys(spelling(name) for name in as_list(candidates)))
    for network in networks:
        check_channels(network, task)
        for name in names:
            stress.named(name, 0).check_fits(network.sign, network.cell_type, task.example.epochs)
    probes = [Probe(net, task, seeds.derive(seed, k)) for k, net in enumerate(networks)]
    accuracy = np.array([probe.baseline["accuracy_short"][0] + task.chance for probe in probes])
    if (failed := np.sum(~learned(accuracy, task.chance))) > len(probes) / 2:
        raise InputError(
            f"{failed} of {len(probes)} networks are nearer to chance than to perfect, so they are "
            "no model of a circuit that does the task."
        )
    return _simulated(probes, ["yours"] * len(probes), names, workers)


def rebuild_shipped(retrain: bool) -> None:
    trained = [member for member in members.MEMBERS if member.kind in members.TRAINED]

    def train(member: members.Member, advance: cores.Advance) -> None:
        if retrain or not member.path.exists():
            members.TRAINED[member.kind].train(member.seed).save(member.path)
        advance(1)

    cores.spread(train, trained, None, len(trained), "Training")
    probes = [Probe(*member.network_and_task(), member.seed) for member in members.MEMBERS]
    kinds = [member.kind for member in members.MEMBERS]
    simulated = _simulated(probes, kinds, [*CANDIDATES, *OF_PV_AND_SST], None)
    is_trained = np.isin(kinds, list(members.TRAINED))
    for log_ratios in simulated.log_ratios.values():
        _lend_accuracy(log_ratios, np.flatnonzero(is_trained), np.flatnonzero(~is_trained))
    weights = np.where(is_trained, 0.5 / is_trained.sum(), 0.5 / (~is_trained).sum())
    dataclasses.replace(simulated, weights=weights).save(SHIPPED)


def log_ratios_of(probe: Probe, candidate: str) -> Float[np.ndarray, "magnitude measure"]:
    deltas = magnitudes_of(candidate)
    if not _has_its_cells(probe.network, candidate):
        return np.full((len(deltas), len(measures.OF_A_REFERENCE)), np.nan)
    return as_log_ratios(probe.ratios(candidate, deltas)[None], measures.OF_A_REFERENCE)[0]


def _simulated(
    probes: list[Probe], kinds: list[str], candidates: list[str], workers: int | None
) -> Reference:
    def simulate(job: tuple[str, Probe], advance: cores.Advance) -> Float[np.ndarray, "_ _"]:
        advance(1)
        return log_ratios_of(job[1], job[0])

    jobs = [(name, probe) for name in candidates for probe in probes]
    done = iter(cores.spread(simulate, jobs, workers, len(jobs), "Simulating"))
    return Reference(
        kinds=kinds,
        weights=np.full(len(probes), 1 / len(probes)),
        measures=list(measures.OF_A_REFERENCE),
        deltas={name: np.array(magnitudes_of(name)) for name in candidates},
        log_ratios={name: np.array([next(done) for _ in probes]) for name in candidates},
    )


def _has_its_cells(network: Network, candidate: str) -> bool:
    named = {word for part in parse(candidate) for word in part.words.values()}
    return named & {"pv", "sst"} <= set(populations.names(network.cell_type))


def _lend_accuracy(
    log_ratios: Float[np.ndarray, "member magnitude measure"],
    trained: Integer[np.ndarray, " trained"],
    circuits: Integer[np.ndarray, " circuit"],
) -> None:
    """A circuit does no task, so it borrows the accuracy of a trained network.

    That is under the same candidate, at the magnitude which moves the lender's rates as far.
    """
    lenders = [k for k in trained if np.isfinite(log_ratios[k, :3, _ACCURACY]).all()]
    for turn, k in enumerate(circuits):
        lender = log_ratios[lenders[turn % len(lenders)]]
        lender = lender[np.isfinite(lender[:, _ACCURACY]).all(axis=1)]
        ours, theirs = _disturbance(log_ratios[k]), _disturbance(lender)
        for column in _ACCURACY:
            lent = np.interp(ours, theirs, lender[:, column])
            log_ratios[k, :, column] = np.where(np.isfinite(ours), lent, ours)


def _disturbance(
    log_ratios: Float[np.ndarray, "magnitude measure"],
) -> Float[np.ndarray, " magnitude"]:
    """How far the rates have moved. The small term tells magnitudes apart where they move none."""
    moved = np.maximum.accumulate(np.abs(log_ratios[:, _RATES]).max(axis=1))
    return moved + 0.01 * np.arange(len(moved))
