"""Tasks: trials, and how to score a network's outputs on them."""

from stressrnn.tasks.delayed_comparison import DelayedComparison
from stressrnn.tasks.epoch_task import EpochTask
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

__all__ = ["DelayedComparison", "EpochTask", "Task", "Trials"]
