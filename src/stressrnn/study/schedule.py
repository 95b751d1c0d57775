"""The loop that hands jobs out, stores what comes back, and retries what fails."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stressrnn._util import files
from stressrnn._util.progress import JobProgress
from stressrnn.study.backlog import PendingJob
from stressrnn.study.executors.local import Executor
from stressrnn.study.folder import RunFolder
from stressrnn.study.jobs import Done, Failure, Job
from stressrnn.study.plan import Plan

ATTEMPTS = 3


def work_through(
    pending_jobs: list[PendingJob],
    executor: Executor,
    folder: RunFolder,
    plan: Plan,
    progress: JobProgress,
) -> list[PendingJob]:
    """Returns the pending_jobs that failed for good. All else is stored."""
    waiting, failed = deque(pending_jobs), []
    running: dict[Future[Done | Failure], tuple[PendingJob, Job]] = {}
    while waiting or running:
        capacity = executor.capacity()
        while waiting and len(running) < capacity:
            pending = waiting.popleft()
            job = pending.job(folder, plan)
            running[executor.submit(pending.parcel(job, plan))] = pending, job
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            (pending, job), outcome = running.pop(future), future.result()
            if isinstance(outcome, Done):
                pending.store(job, outcome, folder)
                followers = pending.followers(folder)
                waiting.extendleft(followers)
                progress.replace(_costs(pending.then), _costs(followers))
                progress.advance(pending.cost)
                continue
            pending.failures.append(outcome)
            if outcome.worth_retrying and len(pending.failures) < ATTEMPTS:
                progress.tell(f"Retrying {_title(pending)}: {outcome.summary}")
                waiting.appendleft(pending)
            else:
                failed.append(pending)
                progress.tell(_record_failure(pending, folder))
                progress.replace(_costs([pending, *pending.then]), [])
        progress.refresh()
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
