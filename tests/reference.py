"""The model in float64 NumPy, a trial and a step at a time, with no code from the engines."""

import jax
import numpy as np

from stressrnn.engine.simulator import Simulator
from stressrnn.training import optimiser

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(0, x),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
WORD = np.uint64(0xFFFFFFFF)


def philox(counter, key):
    a, b, c, d = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in counter))
    k0, k1 = (np.uint64(word) for word in key)
    for _ in range(10):
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (q >> 32) ^ b ^ k0, q & WORD, (p >> 32) ^ d ^ k1, p & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return a, b, c, d


def normals(key, stream, trial, rows, columns):
    column = np.arange(columns)
    pair = column // 32 * 16 + column % 16
    a, b, c, d = philox((np.arange(rows)[:, None], pair // 2, trial, stream), key)
    first, second = np.where(pair % 2, c, a), np.where(pair % 2, d, b)
    radius = np.sqrt(-2 * np.log(((first >> 1) + 0.5) / 2**31)) * np.where(first & 1, -1, 1)
    angle = second.astype(np.uint32).astype(np.int32) * np.pi / 2**32
    return radius * np.where(column % 32 < 16, np.cos(angle), np.sin(angle))


def run(net, trials, stress=None, seed=0, **arrays):
    """Rates, outputs and each trial's stressed matrix. `arrays` replace the network's own.

    The key, the magnitudes and the draws for units are the package's, and have their own tests.
    """
    simulator = Simulator(net, stress, seed, "jax")
    model, batch = simulator.model, simulator.batch(trials)
    w_rec, w_in, w_out, x0 = (
        np.asarray(arrays.get(name, getattr(net, name)), float)
        for name in ("w_rec", "w_in", "w_out", "x0")
    )
    biases = (arrays.get(name, getattr(net, name)) for name in ("b_rec", "b_out"))
    b_rec, b_out = (0 if b is None else b for b in biases)
    f, alpha, n = ACTIVATIONS[net.activation], net.dt_ms / net.tau_ms.astype(float), net.n_units
    terms = stress.terms if stress else ()
    on_synapses = [t for t in terms if hasattr(t, "source") or type(t).__name__ == "Lesion"]
    rate_of = f if net.update_rule == "voltage" else np.asarray
    rates, outputs, matrices, p, q = [], [], [], None, None
    for k, inputs in enumerate(trials.inputs):
        factors = [_factors(net, term, j, k, model, batch) for j, term in enumerate(on_synapses)]
        xi, x, alive = normals(model.key, 0, k, len(inputs), n), x0, batch.alive[k, 0]
        for t, u in enumerate(inputs):
            now = k, 0 if batch.phase is None else batch.phase[k, t]
            gain, a = batch.gain[now], alpha / batch.tau_factor[now]
            if t == 0 or batch.phase is not None:
                stressed = w_rec * gain
                for term, factor in zip(on_synapses, factors, strict=True):
                    if _acts(term, trials, k, t, net.dt_ms):
                        stressed = stressed * factor
            sd = np.sqrt(2 * a * (net.noise**2 + batch.added_variance[now]))
            afferent = batch.input_gain[now] * (w_in @ u) + b_rec + batch.current[now]
            sent = alive * rate_of(x)
            if net.release is not None:
                at_rest = np.minimum(net.release.astype(float) * batch.release_factor[now], 1)
                p, q = _short_term(net, at_rest, sent, *((p, q) if t else (at_rest, 1)))
                sent = p * q * sent
            received = batch.excitability[now] * (stressed @ sent + afferent)
            x = {
                "voltage": (1 - a) * x + a * received + sd * xi[t],
                "rate": (1 - a) * x + a * f(received + sd * xi[t]),
                "rectified": np.maximum(0, (1 - a) * x + a * received + sd * xi[t]),
            }[net.update_rule]
            rates.append(alive * rate_of(x))
            outputs.append(w_out @ (rates[-1] * gain) + b_out)
        matrices.append(stressed)
    shape = (*trials.mask.shape, -1)
    return np.reshape(rates, shape), np.reshape(outputs, shape), np.array(matrices)


def _short_term(net, at_rest, rate, p, q):
    dt_ms, with_f, with_d = net.dt_ms, net.facilitation_ms > 0, net.depression_ms > 0
    q_next = q + dt_ms * ((1 - q) / np.where(with_d, net.depression_ms, 1) - p * q * rate / 1000)
    p_next = p + dt_ms * (at_rest - p) / np.where(with_f, net.facilitation_ms, 1)
    p_next += dt_ms * at_rest * (1 - p) * rate / 1000
    return np.where(with_f, p_next.clip(0, 1), at_rest), np.where(with_d, q_next.clip(0, 1), 1)


def _factors(net, term, j, k, model, batch):
    """Of block j on trial k, (post, pre)."""
    if term.lasting:
        z = model.lasting_draws[model.lasting_blocks.index(j)].T.astype(float)
    else:
        z = normals(model.key, j + 1, k, net.n_units, net.n_units).T
    source, target = (term.source, term.target) if hasattr(term, "source") else ("all", "all")
    factors = np.exp(batch.log_mean[k, j] + batch.log_sd[k, j] * z) * (z >= batch.cutoff[k, j])
    return np.where(np.outer(net.units(target), net.units(source)), factors, 1)


def _acts(term, trials, k, t, dt_ms):
    if term.epoch and term.epoch.endswith("ms"):
        start, end = map(float, term.epoch[:-2].split("-"))
        return start <= t * dt_ms < end
    return term.epoch is None or trials.epochs[term.epoch][k, t]


def loss(trials, rates, outputs, rate_penalty=1e-3):
    """The paper's Eq. 4, averaged over trials."""
    each = [
        mask @ ((y - target) ** 2).sum(1) / (mask.sum() + 1e-6)
        + rate_penalty * np.mean(r[valid] ** 2)
        for r, y, target, mask, valid in zip(
            rates, outputs, trials.targets, trials.mask, trials.valid, strict=True
        )
    ]
    return np.mean(each)


def assert_close(got, want, tolerance=1e-4):
    """Relative to the largest value."""
    assert np.abs(want).max() > 0
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max())


def assert_gradients(net, trials, stress, engine):
    """Against central differences of the float64 loss, along one direction in each array."""
    simulator, rng = Simulator(net, stress, 0, engine), np.random.default_rng(0)
    goal = optimiser.Goal(trials.targets, trials.mask, trials.valid)
    given = simulator.weights, simulator.model, simulator.batch(trials)
    compute = jax.jit(simulator.engine.loss_and_gradient)
    _, gradient = compute(*given, optimiser.objective(goal, net.n_units, 1e-3))
    for name, ours in zip(
        ("w_rec", "w_in", "w_out", "x0", "b_rec", "b_out"), gradient, strict=True
    ):
        direction = rng.random(getattr(net, name).shape)
        low, high = (
            loss(
                trials, *run(net, trials, stress, **{name: getattr(net, name) + h * direction})[:2]
            )
            for h in (-1e-7, 1e-7)
        )
        slope = np.sum(np.asarray(ours).T * direction)
        np.testing.assert_allclose(slope, (high - low) / 2e-7, rtol=1e-3, atol=1e-7, err_msg=name)
