"""What a plan still needs, given what its run folder holds."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from stressrnn import files, limits, seeds
from stressrnn.errors import InputError
from stressrnn.study import estimate, jobs
from stressrnn.study.folder import RunFolder, Stored
from stressrnn.study.plan import Item, Plan, Planned

Keys = set[str] | None
"""The keys of a network's results, or None where the network itself is missing."""


@dataclasses.dataclass(eq=False)
class Ticket:
    """A job to be done: training where there are no `items`. `then` has to wait for it."""

    planned: Planned
    indices: list[int]
    purpose: str
    items: list[Item]
    then: list["Ticket"] = dataclasses.field(default_factory=list)
    failures: list[jobs.Failure] = dataclasses.field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [self.planned.cohort.name(k) for k in self.indices]

    @property
    def cost(self) -> float:
        return len(self.indices) * estimate.cost(self.planned, self.items)

    def job(self, folder: RunFolder, engine: str) -> jobs.Job:
        cohort = self.planned.cohort
        if not self.items:
            return jobs.Train(cohort, self.indices, engine)
        return jobs.Measure(
            [folder.network_path(name).read_bytes() for name in self.names],
            [seeds.derive(cohort.network_seed(k), "test") for k in self.indices],
            seeds.derive(cohort.seed, "shared test"),
            self.items,
            engine,
        )

    def store(self, job: jobs.Job, done: jobs.Done, folder: RunFolder) -> None:
        for k, (name, value) in enumerate(zip(self.names, done.values, strict=True)):
            if isinstance(job, jobs.Train):
                folder.add_network(name, value)
                folder.add_results(name, files.sha256(value), {}, [done.versions])
            else:
                folder.add_results(name, files.sha256(job.networks[k]), value, [done.versions])


def survey(
    plan: Plan,
    folder: RunFolder,
    others: Sequence[RunFolder],
    tell: Callable[[str], None],
    copy: bool,
) -> dict[str, Keys]:
    """What is at hand for each network, here or in `others`. With `copy`, bring it all here."""
    found, taken = {}, 0
    for planned in plan.cohorts.values():
        cohort = planned.cohort
        wanted = {item.key for items in planned.items.values() for item in items}
        for k in range(planned.size):
            name = cohort.name(k)
            ours = folder.stored(name)
            for path in ours.damaged:
                tell(f"{path} is damaged, and will be computed again.")
            if cohort.files and ours.sha256 is None:
                ours.sha256 = cohort.files[k].sha256
                content = files.read_small(cohort.files[k].path, limits.NETWORK_FILE_BYTES)
                if files.sha256(content) != ours.sha256:
                    raise InputError(f"{cohort.files[k].path} changed while it was being read.")
                if copy:
                    folder.add_network(name, content)
            for other in others:
                if wanted - ours.results.keys():
                    taken += _take(name, ours, folder if copy else None, other)
            found[name] = None if ours.sha256 is None else set(ours.results)
    if others:
        tell(f"{taken:,} networks come from other run folders.")
    return found


def _take(name: str, ours: Stored, folder: RunFolder | None, other: RunFolder) -> bool:
    """Add what `other` holds of a network to `ours`. Returns whether the network was new."""
    theirs, new = other.stored(name), ours.sha256 is None
    if theirs.sha256 is None or not (new or ours.sha256 == theirs.sha256):
        return False
    if folder and new:
        folder.add_network(name, other.network_path(name).read_bytes())
    if folder and (new or theirs.results.keys() - ours.results.keys()):
        folder.add_results(name, theirs.sha256, theirs.results, theirs.versions)
    ours.sha256, ours.results = theirs.sha256, theirs.results | ours.results
    return new


def tickets(plan: Plan, at_hand: dict[str, Keys], together: int = 1) -> list[Ticket]:
    """The jobs that can start now. Cohorts take turns, so an unfinished run has some of each."""
    ready = []
    for planned in plan.cohorts.values():
        stored = {k: at_hand[planned.cohort.name(k)] for k in range(planned.size)}
        size = 1 if planned.cohort.files else together
        for batch in _batches([k for k, keys in stored.items() if keys is None], size):
            then = _measuring(planned, {k: set() for k in batch}, size)
            ready.append(Ticket(planned, batch, "train", [], list(then)))
        ready += _measuring(planned, {k: v for k, v in stored.items() if v is not None}, size)
    return sorted(ready, key=lambda ticket: (ticket.indices[0], -ticket.cost))


def with_followers(first: Sequence[Ticket]) -> list[Ticket]:
    return [each for ticket in first for each in (ticket, *ticket.then)]


def _measuring(planned: Planned, stored: dict[int, set[str]], size: int) -> Iterator[Ticket]:
    for experiment, items in planned.items.items():
        by_need = defaultdict(list)
        for k, keys in stored.items():
            need = [
                n for n, i in enumerate(items) if i.key not in keys and not (i.first_only and k)
            ]
            by_need[tuple(need)].append(k)
        for positions, indices in by_need.items():
            for batch in _batches(indices, size) if positions else ():
                yield Ticket(planned, batch, experiment, [items[n] for n in positions])


def _batches(indices: list[int], size: int) -> list[list[int]]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
