"""Running a study into its folder, and the dry run that only says what that would take."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

import tomli_w
from rich.console import Console

from stressrnn.engine import library
from stressrnn.errors import InputError
from stressrnn.study import backlog, cluster, estimate, pool, schedule
from stressrnn.study.export import open_folder
from stressrnn.study.folder import RunFolder
from stressrnn.study.plan import Plan
from stressrnn.study.progress import Progress
from stressrnn.study.survey import Survey


@dataclasses.dataclass(frozen=True)
class Options:
    """Where and how a study runs. None of it changes a result."""

    out: Path
    workers: int | None = None
    scheduler: str | None = None
    reuse: tuple[Path, ...] = ()


@contextlib.contextmanager
def off_the_gpu() -> Iterator[None]:
    """If JAX is first loaded in this block, it stays on the CPU. Workers still see the cards."""
    asked = os.environ.get("JAX_PLATFORMS")
    os.environ["JAX_PLATFORMS"] = "cpu"
    try:
        yield
    finally:
        del os.environ["JAX_PLATFORMS"]
        os.environ.update({} if asked is None else {"JAX_PLATFORMS": asked})


@contextlib.contextmanager
def run(plan: Plan, options: Options, console: Console) -> Iterator[int]:
    """Compute what is missing, then yield how many jobs failed, with the folder still locked."""
    others = _other_folders(plan, options)
    engine = _engine(plan, console)
    folder = RunFolder.create(options.out)
    with folder.locked():
        at_hand = Survey(plan, folder, others, copy=True).at_hand(console.print)
        folder.adopt(plan.manifest(), tomli_w.dumps(plan.study.resolved()))
        for source in plan.sources:
            folder.write(f"code/{source.digest}-{source.path.name}", source.text.encode())
        for log in folder.failures():
            log.unlink()
        failed = []
        if tickets := backlog.tickets(plan, at_hand):
            with contextlib.closing(_executor(plan, options, folder)) as executor:
                if executor.together > 1:
                    tickets = backlog.tickets(plan, at_hand, executor.together)
                    engine = "the JAX engine"
                every = backlog.with_followers(tickets)
                console.print(f"{_left(every)} Running on {executor.description}, {engine}.")
                with Progress([ticket.cost for ticket in every], console) as progress:
                    failed = schedule.work_through(tickets, executor, folder, plan, progress)
        else:
            console.print(f"All {plan.n_networks:,} networks are trained and measured already.")
        if folder.earlier:
            console.print(f"What this run replaces is kept in {folder.earlier}.")
        yield len(failed)


def dry_run(plan: Plan, options: Options, console: Console) -> None:
    RunFolder.check_usable(options.out)
    others, engine = _other_folders(plan, options), _engine(plan, console)
    at_hand = Survey(plan, RunFolder(options.out), others, copy=False).at_hand(console.print)
    console.print(f"{'networks':>9} {'to train':>9}  cohort")
    for planned in plan.cohorts.values():
        cohort = planned.cohort
        missing = sum(at_hand[cohort.name(k)].to_train for k in range(planned.size))
        console.print(f"{planned.size:9,} {missing:9,}  {cohort.label}-{cohort.identity}")
    console.print(f"{plan.n_networks:,} distinct networks in {len(plan.cohorts)} cohorts.")
    tickets = backlog.with_followers(backlog.tickets(plan, at_hand))
    console.print(_left(tickets))
    cost = sum(ticket.cost for ticket in tickets)
    seconds = cost and cost * estimate.seconds_per_cost(plan.study.settings.engine)
    workers = options.workers or pool.usual_workers()
    console.print(
        f"Estimated time: {estimate.duration(seconds / workers)} on {workers} of this machine's "
        f"cores, with {engine}. Estimated disk: {estimate.disk_bytes(plan) / 1e6:,.0f} MB in "
        f"{options.out}."
    )


def _left(tickets: list[backlog.Ticket]) -> str:
    trained = sum(len(ticket.indices) for ticket in tickets if not ticket.items)
    measured = {name for ticket in tickets for name in ticket.names}
    return f"Left to do: train {trained:,} and measure {len(measured):,} networks."


def _other_folders(plan: Plan, options: Options) -> list[RunFolder]:
    paths = [*map(plan.study.setup.locate, plan.study.settings.reuse), *options.reuse]
    return [open_folder(path) for path in paths]


def _engine(plan: Plan, console: Console) -> str:
    asked = plan.study.settings.engine
    if library.load() is None and asked == "native":
        raise InputError(library.MISSING)
    if library.load() is None and asked == "auto":
        console.print(library.MISSING)
    if library.load() is None or asked == "jax":
        return "the JAX engine"
    some = any(planned.uncovered for planned in plan.cohorts.values())
    rest = ", and the JAX engine for what it does not cover" * some
    return f"the compiled engine ({library.instruction_set()}){rest}"


def _executor(plan: Plan, options: Options, folder: RunFolder) -> pool.Executor:
    settings = plan.study.settings
    if options.scheduler:
        return cluster.connect(options.scheduler)
    if settings.cluster and options.workers is None:
        return cluster.SlurmExecutor(settings.cluster)
    gpus = [] if settings.engine == "native" else pool.visible_gpus()
    return pool.LocalPool(options.workers, gpus, folder.path / "logs")
