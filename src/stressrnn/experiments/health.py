"""How each network's training went. Every study measures this of every network."""

import pandas as pd

from stressrnn.analysis.importance import concentration
from stressrnn.experiments.measurement import (
    Evaluation,
    Measurement,
    Result,
    Subject,
    reading,
    result,
)
from stressrnn.tasks.task import Task

NAME = "training"


class Health(Evaluation):
    """Unstressed accuracy on the task of training, with the record that training left."""

    stored_as = "Health"

    n_trials: int = 1000

    def take(self, subject: Subject, task: Task) -> Result:
        taken = super().take(subject, task)
        record = (subject.network.meta.get("training") or [{}])[-1]
        values = taken["readings"][0]["values"]
        values |= {"skipped_steps": record.get("skipped_steps", 0), "chance": task.chance}
        for curve, column in (("loss", "loss"), ("validation", "accuracy")):
            table = pd.DataFrame(record.get(curve, []), columns=["step", column])
            taken["tables"][curve] = table.to_dict("list")
        return taken


class Concentration(Measurement):
    """How few units its memory rests on, which says how much a lesion can mean."""

    stored_as = "Concentration"
    version = 1

    epoch: str | None = None

    def take(self, subject: Subject, task: Task) -> Result:
        values = concentration(
            subject.network, task, epoch=self.epoch, seed=subject.seed, engine=subject.engine
        )
        return result(reading(values))

    def work(self) -> float:
        return 1500
