"""The random numbers of both engines: Philox4x32-10 and the Box-Muller transform.

Philox is the counter-based generator of Salmon, Moraes, Dror and Shaw (2011), "Parallel random
numbers: as easy as 1, 2, 3". Every number is a function of the key and of its own address
(stream, trial, row, column), so an engine may draw numbers in any order, or skip them.

- Stream 0 is the state noise: the row is the step, and the column the unit.
- Stream k + 1 is block k of synapses: the row is the source, and the column the target.

The counter (row, c, trial, stream) gives four words, which make pairs 2c and 2c + 1 of the row.
Each 16 pairs fill 32 columns: their cosines, then their sines.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Integer, UInt32

from stressrnn.model.equations import Array

NOISE_STREAM = 0
_MULTIPLIERS = np.uint32(0xD2511F53), np.uint32(0xCD9E8D57)
_KEY_STEP = np.array([0x9E3779B9, 0xBB67AE85], np.uint32)


def philox(key: UInt32[Array, " 2"], *counter: Any) -> tuple[UInt32[jax.Array, "*counter"], ...]:
    a, b, c, d = jnp.broadcast_arrays(*(jnp.asarray(word, jnp.uint32) for word in counter))
    m, n = _MULTIPLIERS
    for _ in range(10):
        a, b, c, d = (
            jax.lax.mulhi(c, n) ^ b ^ key[0],
            c * n,
            jax.lax.mulhi(a, m) ^ d ^ key[1],
            a * m,
        )
        key = key + _KEY_STEP
    return a, b, c, d


def normals(
    key: UInt32[Array, " 2"],
    stream: int,
    trial: UInt32[Array, " trial"],
    rows: Integer[Array, " row"],
    columns: int,
) -> Float32[Array, "trial row column"]:
    # Each column works out its own counter. XLA does that faster than it can interleave arrays.
    column = np.arange(columns)
    pair = column // 32 * 16 + column % 16
    a, b, c, d = philox(key, rows[:, None], pair // 2, trial[:, None, None], np.array(stream))
    first, second = jnp.where(pair % 2, c, a), jnp.where(pair % 2, d, b)
    uniform = ((first >> 1).astype(jnp.float32) + 0.5) * 2.0**-31
    # The angle covers half a circle, and the lowest bit picks the half.
    radius = jnp.sqrt(-2 * jnp.log(uniform))
    radius = jnp.where(first & 1, -radius, radius)
    angle = second.astype(jnp.int32).astype(jnp.float32) * (np.pi * 2.0**-32)
    is_cosine = column % 32 < 16
    return radius * _sine(jnp.where(is_cosine, np.pi / 2 - jnp.abs(angle), angle))


def _sine(angle: Float32[Array, "*shape"]) -> Float32[Array, "*shape"]:
    """Taylor's series, within 1e-7 up to a right angle. On a CPU, `jnp.sin` is not vectorised."""
    series: Any = 0.0
    for k in reversed(range(6)):
        series = series * angle**2 + (-1) ** k / math.factorial(2 * k + 1)
    return angle * series
