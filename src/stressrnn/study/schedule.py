"""The loop that hands jobs out, stores what comes back, and retries what fails."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stressrnn import files
from stressrnn.study.backlog import Ticket
from stressrnn.study.folder import RunFolder
from stressrnn.study.jobs import Done, Failure, Job
from stressrnn.study.plan import Plan
from stressrnn.study.pool import Executor
from stressrnn.study.progress import Progress

ATTEMPTS = 3


def work_through(
    tickets: list[Ticket], executor: Executor, folder: RunFolder, plan: Plan, progress: Progress
) -> list[Ticket]:
    """Returns the tickets that failed for good. All else is stored."""
    waiting, failed = deque(tickets), []
    running: dict[Future[Done | Failure], tuple[Ticket, Job]] = {}
    while waiting or running:
        capacity = executor.capacity()
        while waiting and len(running) < capacity:
            ticket = waiting.popleft()
            job = ticket.job(folder, plan)
            running[executor.submit(job)] = ticket, job
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            (ticket, job), outcome = running.pop(future), future.result()
            if isinstance(outcome, Done):
                ticket.store(job, outcome, folder)
                followers = ticket.followers(folder)
                waiting.extendleft(followers)
                progress.replace(_costs(ticket.then), _costs(followers))
                progress.advance(ticket.cost)
                continue
            ticket.failures.append(outcome)
            if outcome.worth_retrying and len(ticket.failures) < ATTEMPTS:
                progress.tell(f"Retrying {_title(ticket)}: {outcome.summary}")
                waiting.appendleft(ticket)
            else:
                failed.append(ticket)
                progress.tell(_record_failure(ticket, folder))
                progress.replace(_costs([ticket, *ticket.then]), [])
        progress.refresh()
    return failed


def _costs(tickets: list[Ticket]) -> list[float]:
    return [ticket.cost for ticket in tickets]


def _title(ticket: Ticket) -> str:
    more = f" and {len(ticket.indices) - 1} more" if len(ticket.indices) > 1 else ""
    return f"{ticket.purpose} of {ticket.names[0]}{more}"


def _record_failure(ticket: Ticket, folder: RunFolder) -> str:
    headline = f"{_title(ticket)} failed: {' '.join(ticket.failures[-1].summary.split())}"
    attempts = [f"Attempt {k}: {f.summary}\n{f.log}" for k, f in enumerate(ticket.failures, 1)]
    path = folder.failure_path(f"{files.slug(ticket.purpose)}-{ticket.names[0]}")
    folder.write(f"logs/{path.name}", "\n\n".join([headline, *attempts]).encode(errors="replace"))
    return f"{headline} (log: {path})"
