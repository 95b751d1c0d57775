"""The loop that hands jobs out, stores what comes back, and retries what fails."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stressrnn._util import files
from stressrnn._util.progress import JobProgress
from stressrnn.study.backlog import PendingJob
from stressrnn.study.executors.local import Executor
from stressrnn.study.executors.process import Done, Failure
from stressrnn.study.folder import RunFolder
from stressrnn.study.jobs import Job
from stressrnn.study.plan import Plan

ATTEMPTS = 3


class _Lane:
    """The jobs that one executor has, and those that wait for it."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.waiting: deque[PendingJob] = deque()
        self.running: dict[Future[Done | Failure], tuple[PendingJob, Job]] = {}

    def fill(self, folder: RunFolder, plan: Plan) -> None:
        capacity = self.executor.capacity()
        while self.waiting and len(self.running) < capacity:
            pending = self.waiting.popleft()
            job = pending.job(folder, plan)
            self.running[self.executor.submit(pending.parcel(job, plan))] = pending, job


def work_through(
    pending_jobs: list[PendingJob],
    executor: Executor,
    cards: Executor | None,
    folder: RunFolder,
    plan: Plan,
    progress: JobProgress,
) -> list[PendingJob]:
    """Returns the jobs that failed for good. All else is stored. Any `cards` do the training."""
    measuring = _Lane(executor)
    training = _Lane(cards) if cards else measuring
    lanes, failed = {measuring, training}, []

    def lane_of(pending: PendingJob) -> _Lane:
        return measuring if pending.items else training

    for pending in pending_jobs:
        lane_of(pending).waiting.append(pending)
    while any(lane.waiting or lane.running for lane in lanes):
        for lane in lanes:
            lane.fill(folder, plan)
        running = {future: lane for lane in lanes for future in lane.running}
        finished = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
        for future in finished:
            (pending, job), outcome = running[future].running.pop(future), future.result()
            if isinstance(outcome, Done):
                pending.store(job, outcome, folder)
                followers = pending.followers(folder)
                measuring.waiting.extendleft(followers)
                progress.replace(_costs(pending.then), _costs(followers))
                progress.advance(pending.cost)
                continue
            pending.failures.append(outcome)
            if outcome.worth_retrying and len(pending.failures) < ATTEMPTS:
                progress.tell(f"Retrying {_title(pending)}: {outcome.summary}")
                lane_of(pending).waiting.appendleft(pending)
            else:
                failed.append(pending)
                progress.tell(_record_failure(pending, folder))
                progress.replace(_costs([pending, *pending.then]), [])
        progress.refresh(None if finished else executor.standstill())
    return failed


def _costs(pending_jobs: list[PendingJob]) -> list[float]:
    return [pending.cost for pending in pending_jobs]


def _title(pending: PendingJob) -> str:
    more = f" and {len(pending.indices) - 1} more" if len(pending.indices) > 1 else ""
    return f"{pending.purpose} of {pending.names[0]}{more}"


def _record_failure(pending: PendingJob, folder: RunFolder) -> str:
    headline = f"{_title(pending)} failed: {' '.join(pending.failures[-1].summary.split())}"
    attempts = [f"Attempt {k}: {f.summary}\n{f.log}" for k, f in enumerate(pending.failures, 1)]
    path = folder.failure_path(f"{files.slug(pending.purpose)}-{pending.names[0]}")
    folder.write(f"logs/{path.name}", "\n\n".join([headline, *attempts]).encode(errors="replace"))
    return f"{headline} (log: {path})"
