"""One unstressed training step in another package: `python peers.py nn4n` or `psychrnn`.

Run it with that package's own Python. Each line on standard input times some
steps and prints the microseconds per trial. The trials are drawn beforehand, to their advantage.
"""

import sys
import time
from collections.abc import Callable

import numpy as np

UNITS, STEPS, BATCH, TIMED = 200, 100, 16, 15
RNG = np.random.default_rng(0)
INPUTS, TARGETS = (RNG.random((BATCH, STEPS, n), dtype=np.float32) for n in (3, 2))


def nn4n_step() -> Callable[[], object]:
    import torch
    from nn4n.mask import MultiAreaEI
    from nn4n.model import CTRNN

    torch.set_num_threads(1)
    signs = MultiAreaEI(dims=[3, UNITS, 2], n_areas=1, exc_pct=0.8).get_masks()
    model = CTRNN(
        dims=[3, UNITS, 2], dt=20, tau=100, activation="relu", preact_noise=0.02, ei_masks=signs
    )
    model.train()  # it adds no noise until this
    adam = torch.optim.Adam(model.parameters(), 1e-3)
    inputs, targets = (torch.from_numpy(a.swapaxes(0, 1).copy()) for a in (INPUTS, TARGETS))

    def step() -> None:
        adam.zero_grad()
        ((model(inputs)[0] - targets) ** 2).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()

    return step


def psychrnn_step() -> Callable[[], object]:
    import tensorflow.compat.v1 as tf
    from psychrnn.backend.models.basic import Basic

    sizes = {"N_in": 3, "N_rec": UNITS, "N_out": 2, "N_steps": STEPS, "N_batch": BATCH}
    model = Basic(
        sizes | {"name": "peer", "dt": 20, "tau": 100, "dale_ratio": 0.8, "rec_noise": 0.02}
    )
    model.build()
    adam = tf.train.AdamOptimizer(1e-3)
    clipped = [
        (tf.clip_by_norm(g, 1.0), v)
        for g, v in adam.compute_gradients(model.reg_loss)
        if g is not None
    ]
    update = adam.apply_gradients(clipped)
    model.sess.run(tf.global_variables_initializer())
    feed = {model.x: INPUTS, model.y: TARGETS, model.output_mask: np.ones_like(TARGETS)}
    return lambda: model.sess.run(update, feed)


def main(name: str) -> None:
    report, sys.stdout = sys.stdout, sys.stderr
    step = {"nn4n": nn4n_step, "psychrnn": psychrnn_step}[name]()
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(TIMED):
            step()
        print((time.perf_counter() - start) / TIMED / BATCH * 1e6, file=report, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
