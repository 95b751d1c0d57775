"""The loop over a trial's steps as one GPU kernel, and the sweep back through them as another.

Each trial has a block of the card to itself, and each unit a lane of that block. The lanes keep
the trial's weights in their registers from the first step to the last. At each step, they tell each
other their rates through shared memory.

It is written in Pallas for Mosaic GPU, where a "thread" is 128 lanes that run in step.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Float32

from stressrnn.model import equations
from stressrnn.model.equations import Array, Cells, State

MOST_UNITS = 208
"""A lane has 255 registers, and needs about 40 beside its weights."""
ACTIVATIONS = ("relu", "tanh", "sigmoid")
"""Mosaic has no `log1p`, which softplus needs."""
_LANES = 128
_AHEAD = 4

Ref = Any
"""An array in the card's memory. Indexing reads it, and assigning writes it."""
Matrix = Float32[Array, "unit unit"]
PerUnit = Float32[Array, " unit"]
Steps = Float32[Array, "time unit"]
Course = Float32[Array, "moment unit"]
"""Before the first step, and after each."""


def forward(synapses: Matrix, x0: PerUnit, afferent: Steps, noise: Steps, cells: Cells) -> Course:
    """One trial's states. `synapses` is indexed [source, target]."""
    course = len(afferent) + 1, len(x0)
    return _launch(_forward, course, synapses, x0, afferent, noise, cells)


def backward(
    transposed: Matrix, direct: Course, slope: Course, keeps: PerUnit, takes: PerUnit
) -> Course:
    """A loss's gradient with respect to each state of one trial, through all that follows it.

    Args:
        transposed: The synapses, indexed [target, source].
        direct: The gradient that does not pass through later steps.
        slope: Of what each unit sends, against its state.
        keeps: The share of its state that a unit keeps in a step.
        takes: The share of its input that it takes up.
    """
    return _launch(_backward, direct.shape, transposed, direct, slope, keeps, takes)


def _forward(
    synapses: Ref, x0: Ref, afferent: Ref, noise: Ref, cells: Ref, states: Ref, *shared: Ref
) -> None:
    mine = _my_units(x0)
    my_cells = jax.tree.map(lambda constant: constant[mine], cells)
    transmit = _product(synapses, *shared)

    def given(t: Any) -> Any:
        return afferent[t, mine], noise[t, mine]

    def step(t: Any, x: Any, received: Any, kick: Any) -> Any:
        x = equations.step(State(x), my_cells, transmit, received, kick).x
        states[t + 1, mine] = x
        return x

    states[0, mine] = first = x0[mine]
    _loop(afferent.shape[0], given, step, first)


def _backward(
    transposed: Ref, direct: Ref, slope: Ref, keeps: Ref, takes: Ref, total: Ref, *shared: Ref
) -> None:
    mine, last = _my_units(keeps), direct.shape[0] - 1
    kept, taken = keeps[mine], takes[mine]
    transmit_back = _product(transposed, *shared)

    def given(back: Any) -> Any:
        return direct[last - 1 - back, mine], slope[last - 1 - back, mine]

    def step(back: Any, later: Any, direct_now: Any, slope_now: Any) -> Any:
        now = direct_now + kept * later + slope_now * transmit_back(taken * later)
        total[last - 1 - back, mine] = now
        return now

    total[last, mine] = at_the_end = direct[last, mine]
    _loop(last, given, step, at_the_end)


def _loop(n_steps: int, given: Callable[[Any], Any], step: Callable[..., Any], first: Any) -> None:
    """Reads what each step is given some steps early, since a read takes longer than a step."""

    def ahead(t: Any) -> Any:
        return given(jnp.minimum(t, n_steps - 1))

    def advance(t: Any, carried: Any) -> Any:
        value, (now, *coming) = carried
        return step(t, value, *now), [*coming, ahead(t + _AHEAD)]

    def advance_in_turn(turn: Any, carried: Any) -> Any:
        for k in range(_AHEAD):  # written out, so that each read stays in one register
            carried = advance(turn * _AHEAD + k, carried)
        return carried

    turns = n_steps // _AHEAD
    carried = jax.lax.fori_loop(0, turns, advance_in_turn, (first, [*map(ahead, range(_AHEAD))]))
    for t in range(turns * _AHEAD, n_steps):
        carried = advance(t, carried)


def _units_of(thread: Any, array: Ref) -> Any:
    """The first 128, or the last. Where those overlap, both threads write the same numbers."""
    return pl.ds(thread * (array.shape[-1] - _LANES), _LANES)


def _my_units(array: Ref) -> Any:
    return _units_of(jax.lax.axis_index("thread"), array)


def _product(matrix: Ref, sent: Ref, sums: Ref, barrier: Ref) -> Callable[[Any], Any]:
    """`vector @ matrix`, where each lane gives one entry of the vector and gets one back.

    Each thread multiplies half of the rows. That halves the reads of shared memory, which limit
    the speed.
    """
    me, half = jax.lax.axis_index("thread"), matrix.shape[0] // 2
    my_rows = [me * half + k for k in range(half)]
    weights = [[matrix[row, _units_of(thread, matrix)] for row in my_rows] for thread in (0, 1)]

    def wait_for_all() -> None:
        plgpu.barrier_arrive(barrier)
        plgpu.barrier_wait(barrier)

    def multiply(vector: Any) -> Any:
        sent[_my_units(matrix)] = vector
        wait_for_all()
        entries = [sent[row] for row in my_rows]
        for thread in (0, 1):
            terms = [entry * row for entry, row in zip(entries, weights[thread], strict=True)]
            sums[thread, me] = sum(terms[::2]) + sum(terms[1::2])  # the two need not take turns
        wait_for_all()
        return sums[me, 0] + sums[me, 1]

    return multiply


def _launch(body: Callable[..., None], shape: tuple[int, ...], matrix: Any, *arrays: Any) -> Course:
    """Units that send nothing fill the lanes, and make each half of the rows a multiple of 4."""
    moments, n_units = shape
    added = max(_LANES - n_units, -n_units % 8)

    def filled(array: Any) -> Any:
        return jnp.pad(array, [*[(0, 0)] * (array.ndim - 1), (0, added)])

    kernel = plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct((moments, n_units + added), jnp.float32),
        scratch_types=[
            plgpu.SMEM((2 * _LANES,), jnp.float32),
            plgpu.SMEM((2, 2, _LANES), jnp.float32),
            plgpu.Barrier(num_arrivals=2),
        ],
        num_threads=2,
        thread_name="thread",
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane,
            unsafe_no_auto_barriers=True,  # `_product` has all the barriers that are needed
        ),
    )
    return kernel(jnp.pad(matrix, (0, added)), *jax.tree.map(filled, arrays))[:, :n_units]
