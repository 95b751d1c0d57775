"""Tasks: trials, and how to score a network's outputs on them."""

from stressrnn.tasks.angle_recall import AngleRecall
from stressrnn.tasks.context_decision import ContextDecision
from stressrnn.tasks.delayed_comparison import DelayedComparison
from stressrnn.tasks.epoch_task import EpochTask, choice
from stressrnn.tasks.go_nogo import GoNoGo
from stressrnn.tasks.match_to_sample import MatchToSample
from stressrnn.tasks.neurogym_adapter import NeuroGym
from stressrnn.tasks.reaction_time import ReactionTime
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

__all__ = [
    "AngleRecall",
    "ContextDecision",
    "DelayedComparison",
    "EpochTask",
    "GoNoGo",
    "MatchToSample",
    "NeuroGym",
    "ReactionTime",
    "Task",
    "Trials",
    "choice",
]
