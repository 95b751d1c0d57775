"""The model in float64 NumPy, a trial and a step at a time, with no code from the engines."""

import numpy as np

from stressrnn.engine.simulator import Simulator

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.log1p(np.exp(x)),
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

    The key and each trial's magnitudes and gains are the package's, and have their own tests.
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
    scalings = [term for term in (stress.terms if stress else ()) if hasattr(term, "source")]
    rates, outputs, matrices = [], [], []
    for k, inputs in enumerate(trials.inputs):
        factors = [
            np.where(
                np.outer(net.units(term.target), net.units(term.source)),
                np.exp(
                    batch.log_mean[k, j] + model.log_sd[j] * normals(model.key, j + 1, k, n, n).T
                ),
                1,
            )
            for j, term in enumerate(scalings)
        ]
        xi, x = normals(model.key, 0, k, len(inputs), n), x0
        for t, u in enumerate(inputs):
            phase = 0 if batch.phase is None else batch.phase[k, t]
            gain = batch.gain[k, phase]
            if t == 0 or batch.phase is not None:
                stressed = w_rec * gain
                for term, factor in zip(scalings, factors, strict=True):
                    if term.epoch is None or trials.epochs[term.epoch][k, t]:
                        stressed = stressed * factor
            sd = np.sqrt(2 * alpha * (net.noise**2 + batch.added_variance[k, phase]))
            x = (1 - alpha) * x + alpha * (stressed @ f(x) + w_in @ u + b_rec) + sd * xi[t]
            rates.append(f(x))
            outputs.append(w_out @ (f(x) * gain) + b_out)
        matrices.append(stressed)
    shape = (*trials.mask.shape, -1)
    return np.reshape(rates, shape), np.reshape(outputs, shape), np.array(matrices)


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
