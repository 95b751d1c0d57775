"""What a plan still needs, given what its run folder holds."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

from stressrnn import files, seeds
from stressrnn.study import estimate, jobs
from stressrnn.study.folder import RunFolder, Stored
from stressrnn.study.plan import Item, Plan, Planned
from stressrnn.study.survey import AtHand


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

    def job(self, folder: RunFolder, plan: Plan) -> jobs.Job:
        cohort, engine = self.planned.cohort, plan.study.settings.engine
        if not self.items:
            workspace = plan.workspace if cohort.task.source else None
            return jobs.Train(cohort, self.indices, engine, workspace, self.planned.fingerprint)
        return jobs.Measure(
            [folder.network_path(name).read_bytes() for name in self.names],
            [seeds.derive(cohort.network_seed(k), "test") for k in self.indices],
            seeds.derive(cohort.seed, "shared test"),
            self.items,
            engine,
            plan.workspace if any(item.sources for item in self.items) else None,
        )

    def store(self, job: jobs.Job, done: jobs.Done, folder: RunFolder) -> None:
        for k, (name, value) in enumerate(zip(self.names, done.values, strict=True)):
            if isinstance(job, jobs.Train):
                content, origin = value
                folder.add(
                    name, Stored(files.sha256(content), {}, [done.versions], origin), content
                )
            else:
                folder.add(name, Stored(files.sha256(job.networks[k]), value, [done.versions]))

    def followers(self, folder: RunFolder) -> list["Ticket"]:
        """`then`, now that this is done. Old results stand if training gave the same network."""
        if self.items:
            return []
        stored = (set(folder.stored(name).results) for name in self.names)
        keys = dict(zip(self.indices, stored, strict=True))
        return list(_measuring(self.planned, keys, len(self.indices)))


def tickets(plan: Plan, at_hand: dict[str, AtHand], together: int = 1) -> list[Ticket]:
    """The jobs that can start now. Cohorts take turns, so an unfinished run has some of each."""
    ready = []
    for planned in plan.cohorts.values():
        stored = [at_hand[planned.cohort.name(k)] for k in range(planned.size)]
        size = 1 if planned.cohort.files else together
        for batch in _batches([k for k, each in enumerate(stored) if each.to_train], size):
            then = _measuring(planned, {k: stored[k].keys for k in batch}, size)
            ready.append(Ticket(planned, batch, "train", [], list(then)))
        trained = {k: each.keys for k, each in enumerate(stored) if not each.to_train}
        ready += _measuring(planned, trained, size)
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
