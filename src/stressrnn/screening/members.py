"""The networks of the shipped reference: trained ones of many kinds, and untrained circuits."""

import dataclasses
from pathlib import Path
from typing import Any

from stressrnn import stress, tasks
from stressrnn._util import seeds
from stressrnn.model.network import Network, load
from stressrnn.screening import circuits
from stressrnn.tasks.task import Task
from stressrnn.training.fitting import train

FOLDER = Path(__file__).parent / "shipped"
OF_EACH_TRAINED_KIND, OF_EACH_CIRCUIT_KIND = 2, 40


@dataclasses.dataclass(frozen=True)
class TrainedKind:
    task: Task = dataclasses.field(default_factory=tasks.DelayedComparison)
    network: dict[str, Any] = dataclasses.field(default_factory=lambda: {"n_units": 100})
    training: dict[str, Any] = dataclasses.field(default_factory=dict)

    def train(self, seed: int) -> Network:
        untrained = Network.create(self.task, seed=seed, **self.network)
        return train(untrained, self.task, seed=seed, **self.training).network


_SHORTER = {"steps": 4000}
_WITH_TYPES = {
    "n_units": 100,
    "i_types": {"pv": 0.6, "sst": 0.4},
    "connectivity": {"sst_to_sst": 0},
}
TRAINED = {
    "paper": TrainedKind(network={}),
    "resilient": TrainedKind(training={"stress": stress.named("w_i_to_e_up", (0, 0.5))}),
    "fast_learning": TrainedKind(training=_SHORTER | {"learning_rate": 3e-3, "dale": "clip"}),
    "quiet_input": TrainedKind(tasks.DelayedComparison(input_noise_scale=1)),
    "small_and_noisy": TrainedKind(network={"n_units": 60, "noise": 0.05, "biases": True}),
    "trained_pv_sst": TrainedKind(network=_WITH_TYPES),
    "match_to_sample": TrainedKind(tasks.MatchToSample()),
    "go_nogo": TrainedKind(tasks.GoNoGo(), training=_SHORTER),
    "context_decision": TrainedKind(tasks.ContextDecision(), training=_SHORTER),
    "angle_recall": TrainedKind(tasks.AngleRecall(), training=_SHORTER),
}


@dataclasses.dataclass(frozen=True)
class Member:
    kind: str
    number: int

    @property
    def seed(self) -> int:
        return seeds.derive(0, "reference", self.kind, self.number)

    @property
    def path(self) -> Path:
        """Trained weights are kept, since training rounds differently on each kind of CPU."""
        return FOLDER / f"{self.kind}_{self.number}.npz"

    def network_and_task(self) -> tuple[Network, Task | None]:
        if self.kind in TRAINED:
            return load(self.path), TRAINED[self.kind].task
        return circuits.draw(circuits.KINDS[self.kind], self.seed), None


MEMBERS = [
    *(Member(kind, k) for kind in TRAINED for k in range(OF_EACH_TRAINED_KIND)),
    *(Member(kind, k) for kind in circuits.KINDS for k in range(OF_EACH_CIRCUIT_KIND)),
]
