"""`train` and `train_cohort`: fit networks to a task, with or without stress."""

from collections.abc import Mapping, Sequence
from typing import Any

from stressrnn._util import cores, limits
from stressrnn._util import seeds as streams
from stressrnn._util.errors import InputError, not_a, suggests_keywords
from stressrnn._util.settings import as_list
from stressrnn.engine import choice
from stressrnn.engine.simulator import Simulator, check_cohort, simulators_for
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.stress.combined import checked_stress
from stressrnn.tasks.task import Task, check_task
from stressrnn.training import group
from stressrnn.training.constraints import Constraints
from stressrnn.training.loop import Own, Trained, Trainer, unused_seed
from stressrnn.training.optimiser import Loss
from stressrnn.training.recipe import Recipe

_USUAL = Recipe()


@suggests_keywords
def train(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    steps: int = _USUAL.steps,
    batch_size: int = _USUAL.batch_size,
    learning_rate: float = _USUAL.learning_rate,
    decay_fraction: float = _USUAL.decay_fraction,
    clip_norm: float = _USUAL.clip_norm,
    rate_penalty: float = _USUAL.rate_penalty,
    dropout: Any = 0,
    dale: str = _USUAL.dale,
    frozen: Any = (),
    curriculum: Any = (),
    loss: Loss | None = None,
    optimiser: Any = None,
    validate_every: int = 1000,
    snapshots_at: Sequence[int] = (),
    engine: str = "auto",
) -> Trained:
    """Train a copy of a network.

    Args:
        network: Where training starts. It is left as it is.
        task: What it learns.
        stress: What acts on it in training. Each trial draws its own factors.
        seed: Sets the trials, the noise and the draws. A network that has trained with this seed
            before gets new ones.
        steps: Updates, those of the curriculum included.
        batch_size: Trials in each update.
        learning_rate: Adam's rate.
        decay_fraction: The last share of the steps, over which the rate falls linearly to 0.
        clip_norm: Largest global norm of a gradient.
        rate_penalty: Weight of the mean squared rate in the loss.
        dropout: Each trial silences a random share of the units, drawn from 0 to this: a number,
            or a dict by population. `{"e": 0.2, "i": 0.5}` makes no single unit indispensable.
        dale: How signs are kept. With `rectify` a weight at zero stays there, and with `clip` it
            can regrow.
        frozen: What stays as it is: names of arrays or pathways, such as `["w_in", "i_to_e"]`, or
            single weights, as in `{"w_rec": true_where_frozen}`.
        curriculum: Easier stages to train on first, such as
            `[{"steps": 2000, "task": {"delay_ms": 100}}]`.
        loss: Replaces the paper's loss and its rate penalty: `loss(rates, outputs, goal)`, written
            with `jax.numpy`.
        optimiser: Any of Optax's, such as `optax.adamw(1e-3)`. It replaces Adam, its rate and the
            rate's decay. Gradients are still clipped, and signs kept.
        validate_every: Steps between tests on held-out trials, which change no weight.
        snapshots_at: Numbers of steps after which to keep a copy of the network.
        engine: auto, native, jax or gpu.

    Returns:
        A `Trained`, which holds the new network as `.network`.

    Example:
        >>> inoculation = sr.stress.named("w_i_to_e_up", delta=(0, 0.5))
        >>> untrained = sr.Network.create(task, n_units=20)
        >>> trained = sr.train(untrained, task, stress=inoculation, steps=5)
        >>> len(trained.loss)
        5
    """
    [trained] = train_cohort(
        [network],
        task,
        seeds=[seed],
        stress=stress,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        decay_fraction=decay_fraction,
        clip_norm=clip_norm,
        rate_penalty=rate_penalty,
        dropout=dropout,
        dale=dale,
        frozen=frozen,
        curriculum=curriculum,
        loss=loss,
        optimiser=optimiser,
        validate_every=validate_every,
        snapshots_at=snapshots_at,
        engine=engine,
    )
    return trained


@suggests_keywords
def train_cohort(
    networks: Sequence[Network],
    task: Task,
    *,
    seeds: Sequence[int],
    stress: Stress | None = None,
    steps: int = _USUAL.steps,
    batch_size: int = _USUAL.batch_size,
    learning_rate: float = _USUAL.learning_rate,
    decay_fraction: float = _USUAL.decay_fraction,
    clip_norm: float = _USUAL.clip_norm,
    rate_penalty: float = _USUAL.rate_penalty,
    dropout: Any = 0,
    dale: str = _USUAL.dale,
    frozen: Any = (),
    curriculum: Any = (),
    loss: Loss | None = None,
    optimiser: Any = None,
    validate_every: int = 1000,
    snapshots_at: Sequence[int] = (),
    engine: str = "auto",
    workers: int | None = None,
) -> list[Trained]:
    """Train several networks, one on each core. With `engine="gpu"`, up to 25 train at once.

    Args:
        networks: Where training starts.
        task: What they learn.
        seeds: One for each network.
        stress, steps, batch_size, learning_rate, decay_fraction, clip_norm, rate_penalty, dropout,
        dale, frozen, curriculum, loss, optimiser, validate_every, snapshots_at, engine: As for
            `train`.
        workers: Cores to use. By default, all.

    Returns:
        What `train` gives for each, to the last bit.

    Example:
        >>> untrained = [sr.Network.create(task, n_units=20, seed=k) for k in range(3)]
        >>> len(sr.train_cohort(untrained, task, seeds=range(3), steps=5))
        3
    """
    check_cohort(networks, seeds)
    check_task(task)
    networks, seeds = list(networks), list(seeds)
    stress = stress and checked_stress(stress)
    if not (isinstance(frozen, Mapping) or all(isinstance(name, str) for name in as_list(frozen))):
        raise InputError('frozen takes names, or one dict of arrays such as {"w_rec": chosen}.')
    recipe = Recipe(
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        decay_fraction=decay_fraction,
        clip_norm=clip_norm,
        rate_penalty=rate_penalty,
        dropout=dropout,
        dale=dale,
        frozen=() if isinstance(frozen, Mapping) else frozen,
        curriculum=curriculum,
    )
    _check_optimiser(optimiser, recipe)
    own = Own(loss, optimiser, frozen if isinstance(frozen, Mapping) else {})
    stages = recipe.stages(task)
    every = limits.count(validate_every, "validate_every", limits.TRAINING_STEPS)
    validated = {*range(every, recipe.steps, every), recipe.steps}
    kept = {limits.count(step, "each of snapshots_at", recipe.steps) for step in snapshots_at}
    fresh = [unused_seed(network, seed) for network, seed in zip(networks, seeds, strict=True)]
    noise_seeds = [streams.derive(seed, "training") for seed in fresh]
    simulators = simulators_for(networks, task, recipe.with_dropout(stress), noise_seeds, engine)
    longest = max(stage.n_steps for stage, _ in stages)
    constraints = [Constraints.of(net, recipe.frozen, own.frozen_entries) for net in networks]

    def n_places(simulator: Simulator) -> int:
        size, keep_rates = simulator.size(longest), loss is not None
        needed = choice.bytes_to_train(simulator.engine, size, recipe.batch_size, keep_rates)
        return group.places(simulator.engine, needed)

    def train_together(part: list[int], advance: cores.Advance) -> dict[int, Trained]:
        together = group.Group([simulators[k] for k in part], n_places(simulators[part[0]]))
        its_constraints, its_seeds = [constraints[k] for k in part], [seeds[k] for k in part]
        trainer = Trainer(together, its_constraints, its_seeds, recipe, task, own)
        for steps_made in trainer.run(stages, validated, kept):
            advance(steps_made * len(part))
        return dict(zip(part, trainer.results(stress), strict=True))

    parts = []
    for alike in group.alike(simulators, constraints):
        size = n_places(simulators[alike[0]])
        parts += [alike[start : start + size] for start in range(0, len(alike), size)]
    if simulators[0].engine.device().platform != "cpu":
        workers = 1
    done = cores.spread(train_together, parts, workers, recipe.steps * len(networks), "Training")
    trained = {k: each for part in done for k, each in part.items()}
    return [trained[k] for k in range(len(networks))]


def _check_optimiser(optimiser: Any, recipe: Recipe) -> None:
    if optimiser is None:
        return
    if not all(callable(getattr(optimiser, method, None)) for method in ("init", "update")):
        raise not_a("an Optax optimiser, such as optax.adamw(1e-3)", optimiser)
    if unused := recipe.changed().keys() & {"learning_rate", "decay_fraction"}:
        raise InputError(
            f"{min(unused)} is Adam's. Give your optimiser its own rate or schedule, as in "
            "optax.sgd(0.1)."
        )
