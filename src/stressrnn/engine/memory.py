"""Upper estimates of what the engines allocate. A run's parent asks too, so it needs no JAX."""

from stressrnn import limits


def jax_trial(units: int, steps: int, stressed_sources: int) -> int:
    return 4 * units * (8 * steps + 5 * stressed_sources)


def native_trial(units: int, steps: int, populations: int, keep_rates: bool) -> int:
    return 4 * (3 * units + steps * (populations**2 + keep_rates * units))


def training(units: int, steps: int, batch_size: int, per_trial: int) -> int:
    """The bytes that training one network takes. Refuses more than this machine allows."""
    needed = 2 * batch_size * per_trial + 8 * units * (steps + 10 * units)
    limits.check_memory(needed, "training one network", "Lower batch_size or n_units.")
    return needed
