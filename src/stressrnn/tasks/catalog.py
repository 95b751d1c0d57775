"""Tasks by the names that study files use."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, Self

from stressrnn import user_code
from stressrnn.errors import choose
from stressrnn.settings import split_kind
from stressrnn.tasks.angle_recall import AngleRecall
from stressrnn.tasks.context_decision import ContextDecision
from stressrnn.tasks.delayed_comparison import DelayedComparison
from stressrnn.tasks.go_nogo import GoNoGo
from stressrnn.tasks.match_to_sample import MatchToSample
from stressrnn.tasks.neurogym_adapter import NeuroGym
from stressrnn.tasks.task import Task

KINDS: dict[str, type[Task]] = {
    "delayed_comparison": DelayedComparison,
    "match_to_sample": MatchToSample,
    "go_nogo": GoNoGo,
    "context_decision": ContextDecision,
    "angle_recall": AngleRecall,
    "neurogym": NeuroGym,
}


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """All that another process needs to build a task."""

    kind: str = "delayed_comparison"
    changed: str = "{}"
    """The settings that differ from the defaults, as JSON."""
    source: user_code.Source | None = None

    def updated(self, table: Mapping[str, Any]) -> Self:
        """This task with other settings or, where `table` has a `kind`, a new task."""
        kind, settings = split_kind(table)
        if kind is None:
            return self._with(self.build().replace(**settings))
        if user_code.is_reference(kind):
            source = user_code.Source.read(kind)
            spec = type(self)(source.load(Task).__name__, source=source)
        else:
            spec = type(self)(choose(kind, KINDS, "task"))
        return spec._with(spec._class()(**settings))

    def build(self) -> Task:
        if self.source is None:
            return _shipped(self)
        built = self.source.loaded().built
        if self not in built:
            built[self] = self._class()(**json.loads(self.changed))
        return built[self]

    def identity(self) -> dict[str, Any]:
        code = {"code": self.source.digest} if self.source else {}
        return {"kind": self.kind, "settings": self.build().identity(), **code}

    def _class(self) -> type[Task]:
        return self.source.load(Task) if self.source else KINDS[self.kind]

    def _with(self, task: Task) -> Self:
        return dataclasses.replace(self, changed=json.dumps(task.changed(), sort_keys=True))


@functools.lru_cache(maxsize=256)
def _shipped(spec: TaskSpec) -> Task:
    return spec._class()(**json.loads(spec.changed))
