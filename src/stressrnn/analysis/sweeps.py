"""Accuracy along one of a task's settings: psychometric and delay curves."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from stressrnn.analysis.evaluation import evaluate
from stressrnn.network import Network
from stressrnn.settings import as_list
from stressrnn.tasks.task import Task, check_task


def accuracy_by(
    network: Network, task: Task, setting: str, values: Iterable[float], **options: Any
) -> pd.Series:
    """Accuracy with a setting of the task, such as `evidence` or `delay_ms`, at each value.

    `options` are those of `evaluate`.
    """
    check_task(task)
    tasks = {value: task.replace(**{setting: value}) for value in as_list(values)}
    curve = {value: evaluate(network, t, **options)["accuracy"] for value, t in tasks.items()}
    return pd.Series(curve, name="accuracy").rename_axis(setting)
