"""The baseline: `vmap` over trials of a `scan`, `jax.random` and autodiff, all under one `jit`.

It is the paper's model and task as one would first write them, and shares no code with stressrnn.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax

import stressrnn as sr

ALPHA, NOISE, STEPS = 0.2, 0.02, 100
LOG_SD = float(np.sqrt(np.log(1 + 0.2**2)))
Params = dict[str, jax.Array]


def _trial(key: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    keys = jax.random.split(key, 6)
    t = jnp.arange(STEPS)
    second = 32 + jax.random.randint(keys[0], (), 20, 46)
    gap = jax.random.choice(keys[1], jnp.array([0, 0.032, 0.064, 0.128, 0.256, 0.512]))
    gap *= jax.random.rademacher(keys[2], ())
    low, high = 0.2 + jnp.maximum(0, -gap), 1.2 - jnp.maximum(0, gap)
    s1 = jax.random.uniform(keys[3], minval=low, maxval=high)
    decide = t >= second + 12
    signal = [~decide, s1 * ((t >= 20) & (t < 32)), (s1 + gap) * ((t >= second) & ~decide)]
    sd = 0.01 * 5 ** jax.random.uniform(keys[4])
    inputs = jax.nn.relu(jnp.stack(signal, 1) + 0.2 + sd * jax.random.normal(keys[5], (STEPS, 3)))
    targets = decide[:, None] * (1 + jnp.array([-1, 1]) * jnp.sign(gap)) / 2
    return inputs, targets, jnp.where(decide | (t < 20), 1, 0.01)


def _model(net: sr.Network, operator: str | None) -> tuple[Params, Callable]:
    n, n_e = net.n_units, int(net.units("e").sum())
    signs = jnp.asarray(net.mask * net.sign, jnp.float32)
    block = {None: None, "w_i_to_e_up": np.s_[:n_e, n_e:], "w_up": np.s_[:, :]}[operator]
    arrays = {"rec": abs(net.w_rec), "inp": net.w_in, "out": net.w_out[:, :n_e], "x0": net.x0}

    def run(params: Params, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        trial_key, noise_key, delta_key, factor_key = jax.random.split(key, 4)
        inputs, targets, mask = _trial(trial_key)
        w = signs * jax.nn.relu(params["rec"])
        if block is not None:
            mean = jnp.log1p(0.5 * jax.random.uniform(delta_key)) - LOG_SD**2 / 2
            normal = jax.random.normal(factor_key, w[block].shape)
            w = w.at[block].multiply(jnp.exp(mean + LOG_SD * normal))
        noise = (2 * ALPHA) ** 0.5 * NOISE * jax.random.normal(noise_key, (STEPS, n))

        def step(x: jax.Array, push: jax.Array) -> tuple[jax.Array, jax.Array]:
            x = (1 - ALPHA) * x + ALPHA * (w @ jax.nn.relu(x)) + push
            return x, jax.nn.relu(x)

        pushes = ALPHA * inputs @ jax.nn.relu(params["inp"]).T + noise
        rates = jax.lax.scan(step, params["x0"], pushes)[1]
        outputs = rates[:, :n_e] @ jax.nn.relu(params["out"]).T
        error = mask @ ((outputs - targets) ** 2).sum(1) / (mask.sum() + 1e-6)
        return error + 1e-3 * jnp.mean(rates**2), outputs

    return jax.tree.map(jnp.asarray, arrays), jax.vmap(run, in_axes=(None, 0))


def trainer(net: sr.Network, operator: str | None, steps: int, batch: int) -> Callable[[], object]:
    params, run = _model(net, operator)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, jax.Array]:
        params, state = carry
        keys = jax.random.split(key, batch)
        loss, gradient = jax.value_and_grad(lambda p: run(p, keys)[0].mean())(params)
        updates, state = optimiser.update(gradient, state)
        return (optax.apply_updates(params, updates), state), loss

    @jax.jit
    def train(params: Params, key: jax.Array) -> object:
        return jax.lax.scan(step, (params, optimiser.init(params)), jax.random.split(key, steps))

    return lambda: jax.block_until_ready(train(params, jax.random.key(0)))


def forward(net: sr.Network, operator: str | None, trials: int, batch: int) -> Callable[[], object]:
    params, run = _model(net, operator)

    @jax.jit
    def simulate(params: Params, key: jax.Array) -> jax.Array:
        keys = jax.random.split(key, (trials // batch, batch))
        return jax.lax.map(lambda keys: run(params, keys)[1], keys)

    return lambda: jax.block_until_ready(simulate(params, jax.random.key(0)))
