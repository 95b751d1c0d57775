"""Tasks by the names that study files use."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, Self

from stressrnn._util import user_code
from stressrnn._util.settings import split_kind
from stressrnn.tasks.angle_recall import AngleRecall
from stressrnn.tasks.context_decision import ContextDecision
from stressrnn.tasks.delayed_comparison import DelayedComparison
from stressrnn.tasks.go_nogo import GoNoGo
from stressrnn.tasks.match_to_sample import MatchToSample
from stressrnn.tasks.neurogym_adapter import NeuroGym
from stressrnn.tasks.reaction_time import ReactionTime
from stressrnn.tasks.task import Task

KINDS: dict[str, type[Task]] = {
    "delayed_comparison": DelayedComparison,
    "match_to_sample": MatchToSample,
    "go_nogo": GoNoGo,
    "context_decision": ContextDecision,
    "angle_recall": AngleRecall,
    "reaction_time": ReactionTime,
    "neurogym": NeuroGym,
}


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """A task as a value that can be compared, named and sent to another process."""

    task_class: type[Task] = DelayedComparison
    changed: str = "{}"
    """The settings that differ from the defaults, as JSON."""

    def updated(self, table: Mapping[str, Any]) -> Self:
        """This task with other settings or, where `table` has a `kind`, a new task."""
        kind, settings = split_kind(table)
        if kind is None:
            task = self.build().replace(**settings)
        else:
            task = user_code.class_named(kind, Task, KINDS, "task")(**settings)
        return type(self)(task.for_a_study(), json.dumps(task.changed(), sort_keys=True))

    def build(self) -> Task:
        return _build(self)

    @property
    def kind(self) -> str:
        return _SHIPPED_NAMES.get(self.task_class, self.task_class.__name__)

    @property
    def source(self) -> user_code.Source | None:
        """Where the task is a user's own."""
        return user_code.source_of(self.task_class)

    def identity(self) -> dict[str, Any]:
        code = {"code": self.source.digest} if self.source else {}
        return {"kind": self.kind, "settings": self.build().identity(), **code}


def name_in_a_study(task_class: type) -> str:
    source = user_code.source_of(task_class)
    return source.reference(task_class) if source else _SHIPPED_NAMES[task_class]


_SHIPPED_NAMES: dict[type, str] = {task_class: name for name, task_class in KINDS.items()}


def _build(spec: TaskSpec) -> Task:
    if spec.source is None:
        return _build_shipped(spec)
    built = spec.source.built  # which is forgotten with the user's code
    if spec not in built:
        built[spec] = spec.task_class(**json.loads(spec.changed))
    return built[spec]


@functools.lru_cache(maxsize=256)
def _build_shipped(spec: TaskSpec) -> Task:
    return spec.task_class(**json.loads(spec.changed))
