"""Networks of one shape that train as one program, with a leading axis of networks.

How a GPU rounds depends on the shape of its program. So the number of places in a group follows
from the model alone, and places without a network are filled with copies. A network then gets the
same weights whichever others train beside it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Annotated, Any, TypeVar

import jax
import numpy as np

from stressrnn.engine import choice
from stressrnn.engine.interface import Engine
from stressrnn.engine.simulator import Simulator

Tree = TypeVar("Tree")
Stacked = Annotated[Tree, "with a leading axis of networks on each array"]


def places(engine: Engine, bytes_each: int) -> int:
    """The most that the engine offers and has the memory for."""
    return next((n for n in engine.group_sizes if n * bytes_each <= engine.batch_bytes), 1)


def alike(simulators: Sequence[Simulator], constraints: Sequence[Any]) -> list[list[int]]:
    """The positions of those that can share a program, which the arrays' shapes decide."""
    by_shape = defaultdict(list)
    for k, (simulator, its_own) in enumerate(zip(simulators, constraints, strict=True)):
        shapes = jax.tree.map(np.shape, (simulator.weights, simulator.model, its_own))
        by_shape[simulator.engine, str(shapes)].append(k)
    return list(by_shape.values())


class Group:
    def __init__(self, simulators: Sequence[Simulator], n_places: int) -> None:
        self.simulators, self.n_places = simulators, n_places
        self.engine = simulators[0].engine
        choice.note_use(self.engine)
        self.weights = self.place([simulator.weights for simulator in simulators])
        self.model = self.place([simulator.model for simulator in simulators])

    def place(self, trees: Sequence[Tree]) -> Stacked[Tree]:
        """One tree of arrays for each network, stacked and on the engine's device."""
        filled = [*trees, *[trees[0]] * (self.n_places - len(trees))]
        stacked = jax.tree.map(
            lambda *leaves: np.stack(leaves) if len(leaves) > 1 else leaves[0][None], *filled
        )
        return jax.device_put(stacked, self.engine.device())

    def fetch(self, tree: Stacked[Tree]) -> list[Tree]:
        """One tree of NumPy arrays for each network."""
        stacked = jax.device_get(tree)
        return [jax.tree.map(itemgetter(k), stacked) for k in range(len(self.simulators))]


def for_each_network(function: Callable[..., Any], *trees: Any) -> Any:
    """`jax.vmap`, without its cost for a single network."""
    if len(jax.tree.leaves(trees)[0]) > 1:
        return jax.vmap(function)(*trees)
    result = function(*jax.tree.map(lambda array: array[0], trees))
    return jax.tree.map(lambda array: array[None], result)
