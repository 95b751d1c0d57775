"""The loop that hands jobs out, stores what comes back, and retries what fails."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stressrnn import files
from stressrnn.study.backlog import Ticket
from stressrnn.study.folder import RunFolder
from stressrnn.study.jobs import Done, Failure, Job
from stressrnn.study.pool import Executor
from stressrnn.study.progress import Progress

ATTEMPTS = 3


def work_through(
    tickets: list[Ticket], executor: Executor, folder: RunFolder, engine: str, progress: Progress
) -> list[Ticket]:
    """Returns the tickets that failed for good. All else is stored."""
    waiting, failed = deque(tickets), []
    running: dict[Future[Done | Failure], tuple[Ticket, Job]] = {}
    while waiting or running:
        capacity = executor.capacity()
        while waiting and len(running) < capacity:
            ticket = waiting.popleft()
            job = ticket.job(folder, engine)
            running[executor.submit(job)] = ticket, job
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            (ticket, job), outcome = running.pop(future), future.result()
            if isinstance(outcome, Done):
                ticket.store(job, outcome, folder)
                waiting.extendleft(ticket.then)
                progress.advance(ticket.cost)
                continue
            ticket.failures.append(outcome)
            if outcome.worth_retrying and len(ticket.failures) < ATTEMPTS:
                progress.tell(f"Retrying {_title(ticket)}: {outcome.summary}")
                waiting.appendleft(ticket)
            else:
                failed.append(ticket)
                progress.tell(_record_failure(ticket, folder))
                for dropped in (ticket, *ticket.then):
                    progress.drop(dropped.cost)
        progress.refresh()
    return failed


def _title(ticket: Ticket) -> str:
    more = f" and {len(ticket.indices) - 1} more" if len(ticket.indices) > 1 else ""
    return f"{ticket.purpose} of {ticket.names[0]}{more}"


def _record_failure(ticket: Ticket, folder: RunFolder) -> str:
    headline = f"{_title(ticket)} failed: {' '.join(ticket.failures[-1].summary.split())}"
    attempts = [f"Attempt {k}: {f.summary}\n{f.log}" for k, f in enumerate(ticket.failures, 1)]
    path = folder.failure_path(f"{files.slug(ticket.purpose)}-{ticket.names[0]}")
    folder.write(f"logs/{path.name}", "\n\n".join([headline, *attempts]).encode(errors="replace"))
    return f"{headline} (log: {path})"
