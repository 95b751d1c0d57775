"""The keys of a study file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn._util.settings import NonNegative, Settings, Table, Text, as_list, one_of
from stressrnn.engine.choice import ENGINES
from stressrnn.experiments.design import BUILT_IN_GROUPS, NONE, Condition, OperatorOrNone, Overrides
from stressrnn.plot.look import Look
from stressrnn.stress.operator import DISPERSION, Dispersion

Count = Annotated[int, Field(ge=1, le=limits.NETWORKS)]
Folder = Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]
Lines = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.,@-]+$")]


class CohortTable(Overrides):
    """A `[[cohort]]`: a folder of networks, or a way to train them."""

    name: Text | None = None
    """Its name as a group of an experiment."""
    folder: Folder | None = None
    """A folder of .npz networks, which are used as they are."""
    paired_with: Text | None = None
    """An earlier folder of which this one holds edited copies, under the same file names."""
    trained_under: OperatorOrNone = NONE
    """The operator of its training."""
    train_delta: NonNegative = 0.5
    """It trains at magnitudes drawn from 0 to this."""
    dispersion: Dispersion = DISPERSION
    """Coefficient of variation of the factors in training."""
    networks: Count | None = None
    """Its own number of networks, in every experiment that uses a cohort made this way."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.name and self.name.lower() in BUILT_IN_GROUPS:
            raise InputError(
                f"the name {self.name!r} is built in. Choose another, or leave it out."
            )
        if self.folder is not None:
            if not self.name:
                raise InputError("a folder of networks needs a name.")
            if extra := self.changed().keys() - {"name", "folder", "paired_with"}:
                raise InputError(f"a folder's networks are used as they are: remove {min(extra)}.")
        elif self.paired_with:
            raise InputError("paired_with is for a folder of networks.")
        elif not (self.name or self.networks):
            raise InputError("a cohort needs a name, or a number of networks.")
        if self.trained_under == NONE and self.changed().keys() & {"train_delta", "dispersion"}:
            raise InputError("train_delta and dispersion need an operator in trained_under.")
        self.inoculation()
        return self

    def inoculation(self) -> Condition:
        if self.trained_under == NONE:
            return Condition()
        return Condition(
            stress=self.trained_under, delta=self.train_delta, dispersion=self.dispersion
        )


class ClusterTable(Settings):
    """The `[cluster]` table: Slurm jobs to start as workers."""

    jobs: int = Field(1, ge=1, le=10_000)
    """Slurm jobs to keep running."""
    cores: int = Field(1, ge=1, le=1024)
    """Cores of each job, with one worker on each."""
    memory_gb: float = Field(2.0, gt=0, le=10_000)
    """Memory of each worker."""
    walltime: str = Field("04:00:00", pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")
    """Time limit of each job. A job that ends is replaced."""
    queue: Word | None = None
    """The partition."""
    account: Word | None = None
    """The account to charge."""
    interface: Word | None = None
    """The network interface that the scheduler and workers use, such as ib0."""
    directives: Lines = ()
    """Further `#SBATCH` options, such as "--qos=long"."""
    prologue: Lines = ()
    """Shell lines to run before a worker starts, such as "module load gcc"."""
    tls: bool = True
    """Whether connections are encrypted, and closed to those without this run's certificate."""


class StudyFile(Overrides):
    """The top of a study file."""

    title: Text | None = None
    """The report's title. By default, the file's name."""
    question: Annotated[str, Field(min_length=1, max_length=500)] | None = None
    """What the report opens with. By default, the question of the first experiment."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Every random number follows from it."""
    networks: Count = 50
    """Networks in each cohort."""
    engine: Annotated[str, one_of(ENGINES, "engine")] = "auto"
    """auto, native, jax or gpu. Once one is named, work that another did is done again."""
    reuse: Annotated[tuple[Folder, ...], BeforeValidator(as_list)] = ()
    """Run folders or exports to take matching networks and results from."""
    figures: Look = Look()
    cluster: ClusterTable | None = None
    cohort: Annotated[tuple[CohortTable, ...], BeforeValidator(as_list)] = ()
    experiment: Annotated[tuple[Table, ...], BeforeValidator(as_list)] = ()
