"""The loop of training: blocks of trials in, updates, validation and snapshots out."""

import bisect
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Integer

from stressrnn._util import cores
from stressrnn._util import seeds as streams
from stressrnn.engine import choice
from stressrnn.engine.interface import Batch, Weights
from stressrnn.engine.simulation import outputs_of
from stressrnn.engine.simulator import Simulator
from stressrnn.model.equations import Array
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.training import optimiser
from stressrnn.training.constraints import Constraints
from stressrnn.training.group import Group
from stressrnn.training.recipe import Recipe

_VALIDATION_TRIALS = 200
_CURVE_POINTS = 100

Block = tuple[int, int, int, Any]
"""Its first step, the step after its last, the steps that it has trials for, and those trials."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A trained network and how it got there.

    Attributes:
        network: The network after training.
        loss: The loss of each step's batch, before its update.
        validation: Unstressed accuracy on held-out trials, by the number of steps made.
        skipped: Steps that changed nothing, because their loss or gradient was not finite.
        snapshots: The network after each number of steps in `snapshots_at`.

    Example:
        >>> trained = sr.train(net, task, steps=4, validate_every=2)
        >>> list(trained.validation)
        [2, 4]
    """

    network: Network
    loss: Float32[np.ndarray, " step"]
    validation: dict[int, float]
    skipped: int
    snapshots: dict[int, Network]

    def __repr__(self) -> str:
        accuracies = list(self.validation.values())
        reached = f" to an accuracy of {accuracies[-1]:.3f}" if accuracies else ""
        return f"Trained({self.network}, {len(self.loss):,} steps{reached})"


def unused_seed(network: Network, seed: int) -> int:
    """`seed`, or one derived from it where the network has learned from its trials before."""
    earlier = network.meta.get("training", [])
    repeats = sum(record["seed"] == seed and record["recipe"]["steps"] > 0 for record in earlier)
    return streams.derive(seed, "again", repeats) if repeats else seed


def learning_rates(
    recipe: Recipe, steps: Integer[np.ndarray, " step"]
) -> Float32[np.ndarray, " step"]:
    decay_steps = max(recipe.decay_fraction * recipe.steps, 1)
    share = np.clip((recipe.steps - steps) / decay_steps, 0, 1)
    return (recipe.learning_rate * share).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Own:
    """What only Python can add to a recipe."""

    loss: optimiser.Loss | None
    optimiser: Any
    frozen_entries: Mapping[str, Any]

    def as_record(self) -> dict[str, Any]:
        used = {
            "own_optimiser": self.optimiser is not None,
            "partly_frozen": [*self.frozen_entries],
        }
        return {"own_loss": self.loss is not None} | {k: v for k, v in used.items() if v}


class Trainer:
    """Draws each block of trials while the engine works through the one before."""

    def __init__(
        self,
        group: Group,
        constraints: Sequence[Constraints],
        seeds: Sequence[int],
        recipe: Recipe,
        task: Task,
        own: Own,
    ) -> None:
        self.group, self.seeds, self.recipe, self.task = group, seeds, recipe, task
        self.own = own
        self.rule = optimiser.UpdateRule(group.engine, recipe.dale, own.loss, own.optimiser)
        self.constraints = group.place(constraints)
        self.state = optimiser.initial_state(self.rule, group.weights, self.constraints)
        self.generators = [
            streams.generator(unused_seed(simulator.network, seed), "training trials")
            for simulator, seed in zip(group.simulators, seeds, strict=True)
        ]
        self.losses = np.zeros((len(seeds), recipe.steps), np.float32)
        self.validation: list[dict[int, float]] = [{} for _ in seeds]
        self.snapshots: dict[int, list[Network]] = {}

    def run(
        self, stages: list[tuple[Task, int]], validated: set[int], kept: set[int]
    ) -> Iterator[int]:
        """Train, and yield the number of steps made since the last yield."""
        recipe, pending, pauses = self.recipe, None, sorted(validated | kept)
        for start, stop, size, block in self._placed_blocks(stages):
            hyperparameters = optimiser.Hyperparameters(
                learning_rates(recipe, start + np.arange(size)),
                np.array(recipe.clip_norm, np.float32),
                np.array(recipe.rate_penalty, np.float32),
            )
            first = start
            while first < stop:
                last = min(stop, pauses[bisect.bisect(pauses, first)])
                span = slice(first - start, last - start)
                self.state, losses = optimiser.advance(
                    self.rule, hyperparameters, self.state, self.constraints, self.group.model,
                    block, span.start, span.stop,
                )  # fmt: skip
                self._collect(pending)  # waits for the block before, so two at most are in flight
                pending = slice(first, last), losses, span
                yield last - first
                first = last
                if last in validated:
                    self._validate(last)
                if last in kept:
                    self.snapshots[last] = self._networks()
        self._collect(pending)

    def _placed_blocks(self, stages: list[tuple[Task, int]]) -> Iterator[Block]:
        """While a GPU works on one, the cores send it the next, and draw the one after that."""
        ahead: Any = iter if self.group.engine.device().platform == "cpu" else cores.one_ahead
        drawn = ahead(self._blocks(stages))
        return ahead((*steps, self.group.place(trials)) for *steps, trials in drawn)

    def _blocks(self, stages: list[tuple[Task, int]]) -> Iterator[Block]:
        done, batch_size = 0, self.recipe.batch_size
        for task, steps in stages:
            size = max(1, task.block_size // batch_size)
            for start in range(done, done + steps, size):
                block = draw_blocks(task, size * batch_size, self.group.simulators, self.generators)
                yield start, min(start + size, done + steps), size, block
            done += steps

    def _collect(self, pending: tuple[slice, Float32[Array, "network step"], slice] | None) -> None:
        if pending:
            steps, losses, span = pending
            self.losses[:, steps] = np.asarray(losses)[: len(self.seeds), span]

    def _networks(self) -> list[Network]:
        def rebuilt(network: Network, w: Weights) -> Network:
            # Adding 0 turns the -0.0 of absent inhibitory synapses into 0.0.
            arrays = {"w_rec": w.rec.T + 0, "w_in": w.inp.T, "w_out": w.out.T, "x0": w.x0}
            return network.replace(**arrays, b_rec=w.b_rec, b_out=w.b_out)

        weights = self.group.fetch(
            optimiser.weights_of(self.state, self.constraints, self.recipe.dale)
        )
        return [
            rebuilt(simulator.network, w)
            for simulator, w in zip(self.group.simulators, weights, strict=True)
        ]

    def _validate(self, step: int) -> None:
        engine = choice.for_measuring(self.group.engine.name)

        def accuracy(network: Network, seed: int) -> float:
            held_out = streams.derive(seed, "validation")
            trials = self.task.sample(_VALIDATION_TRIALS, held_out)
            simulator = Simulator(network, None, held_out, engine)
            return self.task.mean_accuracy(trials, outputs_of(simulator, trials))

        for k, reached in enumerate(cores.each(accuracy, self._networks(), self.seeds)):
            self.validation[k][step] = reached

    def results(self, stress: Stress | None) -> list[Trained]:
        results, task = [], self.task
        skipped = np.asarray(self.state.skipped).tolist()
        for k, network in enumerate(self._networks()):
            record = {
                "task": {"kind": type(task).__name__, **task.identity(), **task.changed()},
                "recipe": self.recipe.model_dump(mode="json"),
                "stress": stress.as_record() if stress else None,
                **self.own.as_record(),
                "seed": int(self.seeds[k]),
                "engine": self.group.engine.name,
                "skipped_steps": skipped[k],
                "loss": _curve(self.losses[k]),
                "validation": [[step, _or_none(a)] for step, a in self.validation[k].items()],
            }
            course = self.losses[k], self.validation[k], skipped[k]
            snapshots = {
                step: _with_record(networks[k], _cut_short(record, step))
                for step, networks in self.snapshots.items()
            }
            results.append(Trained(_with_record(network, record), *course, snapshots))
        return results


def draw_blocks(
    task: Task,
    n_trials: int,
    simulators: Sequence[Simulator],
    generators: Sequence[np.random.Generator],
) -> list[tuple[Batch, optimiser.Goal]]:
    """The next trials of each network."""

    def draw(simulator: Simulator, rng: np.random.Generator) -> tuple[Batch, optimiser.Goal]:
        trials = task.block(n_trials, rng)
        return simulator.batch(trials), optimiser.Goal(trials.targets, trials.mask, trials.valid)

    return cores.each(draw, simulators, generators)


def _with_record(network: Network, record: dict[str, Any]) -> Network:
    history = [*network.meta.get("training", []), record]
    return network.replace(meta=network.meta | {"training": history})


def _cut_short(record: dict[str, Any], step: int) -> dict[str, Any]:
    curves = {
        name: [point for point in record[name] if point[0] <= step]
        for name in ("loss", "validation")
    }
    return record | curves | {"stopped_at": step}


def _curve(losses: Float[np.ndarray, " step"]) -> list[list[float | None]]:
    """[steps made, median loss since the point before], at up to 100 points."""
    parts = np.array_split(np.nan_to_num(losses, nan=np.inf, posinf=np.inf), _CURVE_POINTS)
    ends = np.cumsum([len(part) for part in parts]).tolist()
    return [[end, _or_none(np.median(p))] for end, p in zip(ends, parts, strict=True) if len(p)]


def _or_none(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
