"""What a plan still needs, given what its run folder holds."""

import dataclasses
from collections.abc import Iterator, Sequence

from stressrnn._util import files, seeds, user_code
from stressrnn.engine import choice
from stressrnn.study import estimate, jobs
from stressrnn.study.executors.process import Done, Failure
from stressrnn.study.folder import RunFolder, Stored
from stressrnn.study.plan import Plan, PlannedCohort, PlannedMeasurement
from stressrnn.study.survey import AtHand


@dataclasses.dataclass(eq=False)
class PendingJob:
    """A job to be done: training where there are no `items`. `then` has to wait for it."""

    planned: PlannedCohort
    indices: list[int]
    purpose: str
    items: list[PlannedMeasurement]
    then: list["PendingJob"] = dataclasses.field(default_factory=list)
    failures: list[Failure] = dataclasses.field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [self.planned.cohort.name(k) for k in self.indices]

    @property
    def cost(self) -> float:
        return len(self.indices) * estimate.cost(self.planned, self.items)

    def job(self, folder: RunFolder, plan: Plan) -> jobs.Job:
        cohort, engine = self.planned.cohort, plan.study.settings.engine
        if not self.items:
            return jobs.TrainingJob(cohort, self.indices, engine, self.planned.fingerprint)
        [k] = self.indices
        return jobs.MeasuringJob(
            folder.network_path(cohort.name(k)).read_bytes(),
            seeds.derive(cohort.network_seed(k), "test"),
            seeds.derive(cohort.seed, "shared test"),
            self.items,
            choice.for_measuring(engine),
        )

    def parcel(self, job: jobs.Job, plan: Plan) -> jobs.Parcel:
        own_task, own_items = self.planned.cohort.task.source, any(i.sources for i in self.items)
        workspace = plan.workspace if own_task or own_items or plan.operators else None
        return jobs.Parcel(user_code.pickled((job, plan.operators)), workspace)

    def store(self, job: jobs.Job, done: Done, folder: RunFolder) -> None:
        for name, value in zip(self.names, done.values, strict=True):
            if isinstance(job, jobs.TrainingJob):
                content, origin = value
                folder.add(
                    name, Stored(files.sha256(content), {}, [done.versions], origin), content
                )
            else:
                folder.add(name, Stored(files.sha256(job.network), value, [done.versions]))

    def followers(self, folder: RunFolder) -> list["PendingJob"]:
        """`then`, now that this is done. Old results stand if training gave the same network."""
        if self.items:
            return []
        stored = (set(folder.stored(name).results) for name in self.names)
        keys = dict(zip(self.indices, stored, strict=True))
        return list(_measuring(self.planned, keys))


def pending_jobs(plan: Plan, at_hand: dict[str, AtHand]) -> list[PendingJob]:
    """The jobs that can start now. Cohorts take turns, so an unfinished run has some of each."""
    ready, together = [], choice.most_together(plan.study.settings.engine)
    for planned in plan.cohorts.values():
        stored = [at_hand[planned.cohort.name(k)] for k in range(planned.size)]
        for batch in _batches([k for k, each in enumerate(stored) if each.to_train], together):
            then = _measuring(planned, {k: stored[k].keys for k in batch})
            ready.append(PendingJob(planned, batch, "train", [], list(then)))
        trained = {k: each.keys for k, each in enumerate(stored) if not each.to_train}
        ready += _measuring(planned, trained)
    return sorted(ready, key=lambda pending: (pending.indices[0], -pending.cost))


def with_followers(first: Sequence[PendingJob]) -> list[PendingJob]:
    return [each for pending in first for each in (pending, *pending.then)]


def _measuring(planned: PlannedCohort, stored: dict[int, set[str]]) -> Iterator[PendingJob]:
    for k, keys in stored.items():
        missing = planned.wanted(k) - keys
        for experiment, items in planned.items.items():
            if needed := [item for item in items if item.key in missing]:
                yield PendingJob(planned, [k], experiment, needed)


def _batches(indices: list[int], size: int) -> list[list[int]]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
