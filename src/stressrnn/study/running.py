"""`run_study`, and `plan_study`, which only says what that would take."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from stressrnn._util import files, limits
from stressrnn._util.errors import InputError, RunError, suggests_keywords
from stressrnn._util.progress import JobProgress, someone_is_watching
from stressrnn._util.settings import as_list
from stressrnn._util.words import counted
from stressrnn.engine import choice, compiled_engine, devices
from stressrnn.engine.compiled_engine import CompiledEngine
from stressrnn.engine.gpu_engine import GpuEngine
from stressrnn.study import backlog, estimate, reading, schedule
from stressrnn.study.backlog import PendingJob
from stressrnn.study.executors import cluster, local, slurm
from stressrnn.study.export import open_folder
from stressrnn.study.folder import RunFolder
from stressrnn.study.plan import Plan
from stressrnn.study.reading import StudyLike
from stressrnn.study.results import Results
from stressrnn.study.survey import AtHand, Survey


@suggests_keywords
def run_study(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    networks: int | None = None,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    reuse: Any = (),
    progress: bool | None = None,
) -> Results:
    """Train, measure and report. Call it again to go on: only what is missing is computed.

    Args:
        study: A TOML file, a preset's name, or a dict with a study file's keys. In a dict, `task`
            and each `experiment` can be an object of yours, or its class.
        out: The run folder. By default `runs/` and the study's name.
        networks: Replaces every number of networks in the study.
        engine: Replaces the study's. With `gpu`, the cards train while the cores measure.
        workers: Processes on this machine. By default, one for each core.
        scheduler: The address of a Dask scheduler to run on instead.
        reuse: Run folders or exports from which to take matching networks and results.
        progress: Whether to say how it is going. By default, at a terminal or in a notebook.

    Returns:
        Its `Results`. If some job fails, the others finish and are reported, and `RunError` is
        raised.

    Example:
        >>> study = {
        ...     "networks": 1,
        ...     "network": {"n_units": 10},
        ...     "training": {"steps": 5},
        ...     "experiment": [{"kind": "topology", "groups": "naive"}],
        ... }
        >>> sr.run_study(study, out="runs/tiny").metrics["metric"].tolist()
        ['density', 'reciprocity']
    """
    shown = someone_is_watching() if progress is None else progress

    def tell(message: str) -> None:
        if shown:
            print(message, flush=True)

    if scheduler and workers:
        raise InputError("workers is for this machine, and scheduler for a cluster. Give one.")
    workers = _checked(workers)
    with local.off_the_gpu():
        plan = Plan(reading.read(study, networks, engine))
    others = _other_folders(plan, reuse)
    on_a_cluster = scheduler or (plan.study.settings.cluster and not workers)
    if on_a_cluster and plan.study.settings.engine == GpuEngine.name:
        raise InputError(
            "a cluster's workers stay on their cores. For the engine gpu, run the study itself on "
            "a node with cards, without [cluster] or a scheduler."
        )
    if _lacks_the_kernel(plan):
        tell(compiled_engine.NOT_BUILT)
    folder = RunFolder.create(_path(out, plan))
    with folder.locked():
        at_hand = Survey(plan, folder, others, copy=True).at_hand(tell)
        _adopt(folder, plan)
        failed = []
        if backlog.pending_jobs(plan, at_hand):
            failed = _compute(plan, at_hand, folder, workers, scheduler, shown)
        else:
            tell("Every network is trained and measured already.")
        if folder.earlier:
            tell(f"What this run replaces is kept in {folder.earlier}.")
        own = {entry.name: entry.experiment for entry in plan.study.entries if entry.source}
        results = Results(RunFolder(folder.path), own, plan.study.setup.folder if own else None)
        tell(results.write_report_while_locked())
    if not shown and (cautions := results.cautions):
        warnings.warn("\n".join(["Read these results with care.", *cautions]), stacklevel=3)
    if failed:
        raise RunError(
            f"{counted(len(failed), 'job')} failed, the first with: "
            f"{failed[0].failures[-1].summary}\n"
            f"The others are saved and reported. {folder.path / 'logs'} has a log of each failure."
        )
    return results


@suggests_keywords
def plan_study(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    networks: int | None = None,
    engine: str | None = None,
    workers: int | None = None,
    reuse: Any = (),
) -> estimate.Estimate:
    """Check a study, and say what is left to do. Nothing is written.

    Args:
        study, out, networks, engine, workers, reuse: As for `run_study`.

    Returns:
        An `Estimate`.

    Example:
        >>> print(sr.plan_study("paper").cohorts["networks"].sum())
        1100
    """
    with local.off_the_gpu():
        plan = Plan(reading.read(study, networks, engine))
        asked = plan.study.settings.engine
        has_a_card = asked == GpuEngine.name
        workers = _checked(workers) or local.usual_workers(n_cards=has_a_card)
        path = _path(out, plan)
        RunFolder.check_usable(path)
        notes = [compiled_engine.NOT_BUILT] if _lacks_the_kernel(plan) else []
        if has_a_card and not devices.has_cuda_support():
            notes.append(f"It cannot train here: {devices.NOT_INSTALLED}")
        survey = Survey(plan, RunFolder(path), _other_folders(plan, reuse), copy=False)
        at_hand = survey.at_hand(notes.append)
        every = backlog.with_followers(backlog.pending_jobs(plan, at_hand))
        on_the_card = [pending for pending in every if has_a_card and not pending.items]
        cost = sum(pending.cost for pending in every if pending.items or not has_a_card)
        engine = choice.for_measuring(asked) if compiled_engine.kernel() else "jax"
        seconds = cost * estimate.seconds_per_cost(engine) / workers if cost else 0
    cohorts = pd.DataFrame(
        {
            "cohort": f"{each.cohort.label}-{each.cohort.identity}",
            "networks": each.size,
            "to_train": sum(at_hand[each.cohort.name(k)].to_train for k in range(each.size)),
        }
        for each in plan.cohorts.values()
    )
    return estimate.Estimate(
        cohorts=cohorts,
        to_measure=_networks_in(every),
        seconds=max(seconds, sum(estimate.card_seconds(job.planned) for job in on_the_card)),
        megabytes=estimate.disk_bytes(plan) / 1e6,
        workers=workers,
        engine=_engines_in_words(plan) + (", and one H100 to train" if on_the_card else ""),
        out=path,
        notes=notes,
    )


def _checked(workers: int | None) -> int | None:
    return None if workers is None else limits.count(workers, "workers", limits.WORKERS)


def _path(out: str | Path | None, plan: Plan) -> Path:
    return Path("runs", plan.study.name) if out is None else Path(out).expanduser()


def _other_folders(plan: Plan, reuse: Any) -> list[RunFolder]:
    of_the_study = map(plan.study.setup.locate, plan.study.settings.reuse)
    given = (Path(path).expanduser() for path in as_list(reuse))
    return [open_folder(path) for path in (*of_the_study, *given)]


def _adopt(folder: RunFolder, plan: Plan) -> None:
    folder.adopt(plan.manifest(), tomli_w.dumps(plan.study.resolved()))
    for source in plan.sources:
        if source.path:
            folder.write(f"code/{source.digest}-{source.path.name}", source.text.encode())
    read_files = (plan.workspace.contents or {}) if plan.workspace else {}
    for name, content in read_files.items():
        if name.endswith(".py"):  # a module that such a file imports
            folder.write(f"code/{files.sha256(content)[:16]}-{Path(name).name}", content)
    for log in folder.failures():
        log.unlink()


def _compute(
    plan: Plan,
    at_hand: dict[str, AtHand],
    folder: RunFolder,
    workers: int | None,
    scheduler: str | None,
    shown: bool,
) -> list[PendingJob]:
    """Returns the jobs that failed."""
    settings, logs = plan.study.settings, folder.path / "logs"
    ready = backlog.pending_jobs(plan, at_hand)
    every = backlog.with_followers(ready)
    to_train = _networks_in([pending for pending in ready if not pending.items])
    cards = local.visible_cards() if to_train and settings.engine == GpuEngine.name else []
    progress = JobProgress([pending.cost for pending in every], shown)
    executor: local.Executor
    if scheduler:
        executor = cluster.connect(scheduler)
    elif settings.cluster and workers is None:
        executor = slurm.SlurmExecutor(settings.cluster, progress.tell)
    else:
        executor = local.on_cores(workers or local.usual_workers(len(cards)), logs)
        if cards:
            executor.wake()  # a whole group's networks arrive at once
    trainer = local.on_cards(cards, logs) if cards else None
    with progress, _closing(executor), _closing(trainer):
        where = f"Training on {trainer.description}, and measuring" if trainer else "Running"
        left = estimate.left_to_do(to_train, _networks_in(every))
        progress.tell(f"{left} {where} on {executor.description}, {_engines_in_words(plan)}.")
        return schedule.work_through(ready, executor, trainer, folder, plan, progress)


@contextlib.contextmanager
def _closing(executor: local.Executor | None) -> Iterator[None]:
    """A failure to shut down must cost neither the report, nor the error that ended the run."""
    try:
        yield
    finally:
        try:
            if executor:
                executor.close()
        except Exception as error:
            warnings.warn(f"The workers did not shut down cleanly: {error}", stacklevel=1)


def _networks_in(jobs: list[PendingJob]) -> int:
    return len({name for pending in jobs for name in pending.names})


def _lacks_the_kernel(plan: Plan) -> bool:
    return (
        compiled_engine.kernel() is None
        and choice.for_measuring(plan.study.settings.engine) == "auto"
    )


def _engines_in_words(plan: Plan) -> str:
    names = {name for planned in plan.cohorts.values() for name in planned.engines}
    if CompiledEngine.name not in names:
        return "the JAX engine"
    compiled = f"the compiled engine ({compiled_engine.chosen_instruction_set()})"
    return compiled if len(names) == 1 else f"{compiled}, and the JAX engine for what it lacks"
