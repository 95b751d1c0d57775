"""`train`: fit networks to a task, with or without stress."""

import bisect
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float32

from stressrnn import limits, update
from stressrnn import seeds as streams
from stressrnn.engine import choice, memory
from stressrnn.engine.interface import Weights
from stressrnn.engine.rig import Rack, Rig, check_cohort, rigs_for, unstack
from stressrnn.network import Network
from stressrnn.recipe import Recipe
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task, check_task
from stressrnn.tasks.trials import Trials

_VALIDATION_TRIALS = 200
_CURVE_POINTS = 100


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """A trained network and how it got there."""

    network: Network
    loss: Float32[np.ndarray, " step"]
    """The loss of each step's batch, before its update."""
    validation: dict[int, float]
    """Unstressed accuracy on held-out trials, by the number of steps made."""
    skipped: int
    """Steps that changed nothing, because their loss or gradient was not finite."""
    snapshots: dict[int, Network]
    """The network after each number of steps in `snapshots_at`."""


def train(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    engine: str = "auto",
    loss: update.Loss | None = None,
    validate_every: int = 1000,
    snapshots_at: Sequence[int] = (),
    **recipe: Any,
) -> Trained:
    """Train a copy of `network` with Adam. Under `stress`, each trial draws its own factors.

    `recipe` takes the settings of `Recipe`, such as `steps`. `loss(rates, outputs, goal)`, written
    with `jax.numpy`, replaces the paper's loss and its rate penalty. Validation changes no weight.
    A network that has trained with this seed before gets new trials, not the same ones again.
    """
    options: dict[str, Any] = {"stress": stress, "engine": engine, "loss": loss}
    pauses: dict[str, Any] = {"validate_every": validate_every, "snapshots_at": snapshots_at}
    return train_cohort([network], task, seeds=[seed], **options | pauses | recipe)[0]


def train_cohort(
    networks: Sequence[Network],
    task: Task,
    *,
    seeds: Sequence[int],
    stress: Stress | None = None,
    engine: str = "auto",
    loss: update.Loss | None = None,
    validate_every: int = 1000,
    snapshots_at: Sequence[int] = (),
    **recipe: Any,
) -> list[Trained]:
    """`train` for networks of one shape, each with its own seed.

    On a GPU, as many as fit its memory train at once. The results are those of `train`, up to
    rounding.
    """
    check_task(task)
    settings = Recipe(**recipe)
    stages = settings.stages(task)
    every = limits.count(validate_every, "validate_every", limits.TRAINING_STEPS)
    kept = {limits.count(step, "each of snapshots_at", settings.steps) for step in snapshots_at}
    check_cohort(networks, seeds)
    fresh = [_unused_seed(network, seed) for network, seed in zip(networks, seeds, strict=True)]
    rigs = rigs_for(networks, task, stress, [streams.derive(s, "training") for s in fresh], engine)
    size = _networks_at_once(rigs[0], settings, max(stage.n_steps for stage, _ in stages), loss)
    results = []
    for start in range(0, len(rigs), size):
        part = slice(start, start + size)
        trainer = _Trainer(Rack(rigs[part]), seeds[part], settings, task, loss)
        trainer.run(stages, {*range(every, settings.steps, every), settings.steps}, kept)
        results += trainer.results(stress)
    return results


def _unused_seed(network: Network, seed: int) -> int:
    """`seed`, or one derived from it where the network has learned from its trials before."""
    earlier = network.meta.get("training", [])
    repeats = sum(record["seed"] == seed and record["recipe"]["steps"] > 0 for record in earlier)
    return streams.derive(seed, "again", repeats) if repeats else seed


def _networks_at_once(rig: Rig, recipe: Recipe, n_steps: int, loss: update.Loss | None) -> int:
    per_trial = rig.engine.bytes_per_trial(rig.model, n_steps, keep_rates=loss is not None)
    needed = memory.training(rig.network.n_units, n_steps, recipe.batch_size, per_trial)
    return 1 if rig.engine.name == "native" else max(1, choice.memory_budget(rig.engine) // needed)


def learning_rates(recipe: Recipe, steps: np.ndarray) -> Float32[np.ndarray, " step"]:
    decay_steps = max(recipe.decay_fraction * recipe.steps, 1)
    share = np.clip((recipe.steps - steps) / decay_steps, 0, 1)
    return (recipe.learning_rate * share).astype(np.float32)


class _Trainer:
    """Draws blocks of trials on the host, while the device works through the block before."""

    def __init__(
        self,
        rack: Rack,
        seeds: Sequence[int],
        recipe: Recipe,
        task: Task,
        loss: update.Loss | None,
    ) -> None:
        self.rack, self.seeds, self.recipe, self.task = rack, seeds, recipe, task
        self.rule = update.Rule(rack.engine, recipe.dale, loss)
        self.signs = rack.place([update.Signs.of(rig.network) for rig in rack.rigs])
        self.state = update.initial_state(rack.weights, self.signs)
        self.generators = [
            streams.generator(_unused_seed(rig.network, seed), "training trials")
            for rig, seed in zip(rack.rigs, seeds, strict=True)
        ]
        self.losses = np.zeros((len(seeds), recipe.steps), np.float32)
        self.validation: list[dict[int, float]] = [{} for _ in seeds]
        self.snapshots: dict[int, list[Network]] = {}

    def run(self, stages: list[tuple[Task, int]], validated: set[int], kept: set[int]) -> None:
        recipe, pending, pauses = self.recipe, None, sorted(validated | kept)
        for start, stop, size, block in self._blocks(stages):
            knobs = update.Knobs(
                learning_rates(recipe, start + np.arange(size)),
                np.array(recipe.clip_norm, np.float32),
                np.array(recipe.rate_penalty, np.float32),
            )
            first = start
            while first < stop:
                last = min(stop, pauses[bisect.bisect(pauses, first)])
                span = slice(first - start, last - start)
                self.state, losses = update.advance(
                    self.rule, knobs, self.state, self.signs, self.rack.model, block,
                    span.start, span.stop,
                )  # fmt: skip
                self._collect(pending)  # waits for the block before, so two at most are in flight
                pending, first = (slice(first, last), losses, span), last
                if last in validated:
                    self._validate(last)
                if last in kept:
                    self.snapshots[last] = self._networks()
        self._collect(pending)

    def _blocks(self, stages: list[tuple[Task, int]]) -> Iterator[tuple[int, int, int, Any]]:
        done, batch_size = 0, self.recipe.batch_size
        for task, steps in stages:
            size = max(1, task.block_size // batch_size)
            for start in range(done, done + steps, size):
                block = []
                for rig, rng in zip(self.rack.rigs, self.generators, strict=True):
                    trials = task.block(size * batch_size, rng)
                    goal = update.Goal(trials.targets, trials.mask, trials.valid)
                    block.append((rig.batch(trials), goal))
                yield start, min(start + size, done + steps), size, self.rack.place(block)
            done += steps

    def _collect(self, pending: tuple[slice, jax.Array, slice] | None) -> None:
        if pending:
            steps, losses, span = pending
            self.losses[:, steps] = np.asarray(losses)[:, span]

    def _networks(self) -> list[Network]:
        def rebuilt(network: Network, w: Weights) -> Network:
            # Adding 0 turns the -0.0 of absent inhibitory synapses into 0.0.
            arrays = {"w_rec": w.rec.T + 0, "w_in": w.inp.T, "w_out": w.out.T, "x0": w.x0}
            return network.replace(**arrays, b_rec=w.b_rec, b_out=w.b_out)

        weights = unstack(update.effective(self.state.magnitudes, self.signs, self.recipe.dale))
        return [rebuilt(rig.network, w) for rig, w in zip(self.rack.rigs, weights, strict=True)]

    def _validate(self, step: int) -> None:
        for network, seed, record in zip(
            self._networks(), self.seeds, self.validation, strict=True
        ):
            held_out = streams.derive(seed, "validation")
            trials = self.task.sample(_VALIDATION_TRIALS, held_out)
            rig = Rig(network, None, held_out, self.rack.engine.name)
            outputs = [seen.outputs for [(_, seen)] in Rack([rig]).observe([trials])]
            record[step] = _accuracy(self.task, trials, np.concatenate(outputs))

    def results(self, stress: Stress | None) -> list[Trained]:
        results, task = [], self.task
        skipped = np.asarray(self.state.skipped).tolist()
        for k, network in enumerate(self._networks()):
            record = {
                "task": {"kind": type(task).__name__, **task.identity(), **task.changed()},
                "recipe": self.recipe.model_dump(mode="json"),
                "stress": stress.describe() if stress else None,
                "own_loss": self.rule.loss is not None,
                "seed": int(self.seeds[k]),
                "engine": self.rack.engine.name,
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


def _with_record(network: Network, record: dict[str, Any]) -> Network:
    history = [*network.meta.get("training", []), record]
    return network.replace(meta=network.meta | {"training": history})


def _cut_short(record: dict[str, Any], step: int) -> dict[str, Any]:
    curves = {
        name: [point for point in record[name] if point[0] <= step]
        for name in ("loss", "validation")
    }
    return record | curves | {"stopped_at": step}


def _accuracy(task: Task, trials: Trials, outputs: np.ndarray) -> float:
    credit = task.credit(trials, outputs)["accuracy"]
    scored = credit[~np.isnan(credit)]
    return float(scored.mean()) if len(scored) else np.nan


def _curve(losses: np.ndarray) -> list[list[float | None]]:
    """[steps made, median loss since the point before], at up to 100 points."""
    parts = np.array_split(np.nan_to_num(losses, nan=np.inf, posinf=np.inf), _CURVE_POINTS)
    ends = np.cumsum([len(part) for part in parts]).tolist()
    return [[end, _or_none(np.median(p))] for end, p in zip(ends, parts, strict=True) if len(p)]


def _or_none(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
