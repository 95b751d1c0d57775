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


def _trial(key: jax.Array) -> tuple[jax.Array, ...]:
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
    return inputs, targets, jnp.where(decide | (t < 20), 1, 0.01), (t >= 32) & (t < second)


_ACTIVATIONS = {
    "relu": jax.nn.relu,
    "softplus": jax.nn.softplus,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
}
STEADY = 0.1
"""The magnitude of the operators that have no chance, or that draw once."""


def _model(net: sr.Network, operator: str | None) -> tuple[Params, Callable]:
    """Only what this network and this operator need is traced."""
    n, n_e, f = net.n_units, int(net.units("e").sum()), _ACTIVATIONS[net.activation]
    is_e, rng = net.units("e").astype(np.float32), np.random.default_rng(0)
    signs = (net.mask * net.sign).astype(np.float32)
    arrays = {"rec": abs(net.w_rec), "inp": net.w_in, "out": net.w_out[:, :n_e], "x0": net.x0}
    if net.biases:
        arrays |= {"b_rec": net.b_rec, "b_out": net.b_out}

    i_to_e = np.s_[:n_e, n_e:]
    block = {"w_i_to_e_up": i_to_e, "w_i_to_e_up@delay": i_to_e, "w_up": np.s_[:, :]}.get(operator)
    alpha = ALPHA / (1 + STEADY * is_e) if operator == "tau_e_up" else ALPHA
    rate = f
    if operator == "prune_e_to_e":
        signs[:n_e, :n_e] *= rng.random((n_e, n_e)) > STEADY
    if operator == "lasting(w_i_to_e_up)":
        signs[i_to_e] *= rng.lognormal(np.log1p(STEADY), LOG_SD, signs[i_to_e].shape)
    if operator == "lesion_e":
        alive = 1 - is_e * (rng.random(n) < STEADY)

        def rate(x: jax.Array) -> jax.Array:
            return alive * f(x)

    def run(params: Params, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        trial_key, noise_key, delta_key, factor_key = jax.random.split(key, 4)
        inputs, targets, mask, in_delay = _trial(trial_key)
        w = stressed = signs * jax.nn.relu(params["rec"])
        if block is not None:
            mean = jnp.log1p(0.5 * jax.random.uniform(delta_key)) - LOG_SD**2 / 2
            normal = jax.random.normal(factor_key, w[block].shape)
            stressed = w.at[block].multiply(jnp.exp(mean + LOG_SD * normal))
        noise = (2 * alpha) ** 0.5 * NOISE * jax.random.normal(noise_key, (STEPS, n))
        afferent = inputs @ jax.nn.relu(params["inp"]).T
        if operator == "input_e_down":
            afferent *= 1 - STEADY * is_e
        if operator == "current_e_down":
            afferent -= STEADY * is_e
        if net.biases:
            afferent += params["b_rec"]

        def step(state: tuple, now: tuple) -> tuple[tuple, jax.Array]:
            (x, *synapses), (afferent, noise, in_delay) = state, now
            sent = x if net.update_rule == "rate" else rate(x)
            if synapses:
                synapses = _plasticity(net, sent, *synapses)
                sent *= synapses[0] * synapses[1]
            recurrent = stressed @ sent
            if operator == "w_i_to_e_up@delay":
                recurrent = jnp.where(in_delay, recurrent, w @ sent)
            received = recurrent + afferent
            if operator == "excitability_e_down":
                received *= 1 - STEADY * is_e
            if net.update_rule == "rate":
                x = (1 - alpha) * x + alpha * f(received + noise)
                return (x, *synapses), x
            x = (1 - alpha) * x + alpha * received + noise
            if net.update_rule == "rectified":
                x = jax.nn.relu(x)
            return (x, *synapses), rate(x)

        at_rest = () if net.release is None else (jnp.asarray(net.release), jnp.ones(n))
        rates = jax.lax.scan(step, (params["x0"], *at_rest), (afferent, noise, in_delay))[1]
        outputs = rates[:, :n_e] @ jax.nn.relu(params["out"]).T + params.get("b_out", 0)
        error = mask @ ((outputs - targets) ** 2).sum(1) / (mask.sum() + 1e-6)
        return error + 1e-3 * jnp.mean(rates**2), outputs

    return jax.tree.map(jnp.asarray, arrays), jax.vmap(run, in_axes=(None, 0))


def _plasticity(net: sr.Network, rate: jax.Array, p: jax.Array, q: jax.Array) -> list[jax.Array]:
    spikes = net.dt_ms / 1000 * rate
    facilitated = p + net.dt_ms / net.facilitation_ms * (net.release - p)
    facilitated += net.release * (1 - p) * spikes
    depressed = q + net.dt_ms / net.depression_ms * (1 - q) - p * q * spikes
    return [jnp.clip(facilitated, 0, 1), jnp.clip(depressed, 0, 1)]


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
