"""The ways to make a stress: by name, or from its parts."""

from collections.abc import Sequence

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Range, Settings
from stressrnn.stress.added_noise import AddedNoise
from stressrnn.stress.combined import Stress, checked_stress
from stressrnn.stress.names import is_all_shipped, largest_magnitude, parse, spelling
from stressrnn.stress.operator import DISPERSION, Operator
from stressrnn.stress.scaling import GainScaling, WeightScaling
from stressrnn.stress.silencing import Silencing

Amount = float | Sequence[float]


class _Magnitude(Settings):
    delta: Range[float]


def named(name: str | type, delta: Amount = 0.5, dispersion: float = DISPERSION) -> Stress:
    """Make a stress from its name, as a study file spells it.

    Args:
        name: Such as `w_i_to_e_up`, `r_e_down`, `silence_pv` or `noise`. Join names with `+` to
            combine them. `0.5*NAME` takes half of `delta`, and `NAME=0.3` ignores it. `NAME@EPOCH`
            acts in one epoch alone; in a sum, write `(A+B)@EPOCH` or `A+(B@EPOCH)`. An operator of
            your own is its class, that class's name, or `file.py:Class`.
        delta: The magnitude, at least 0, since the name gives the sign. It is a fraction, or for
            noise and currents an amplitude. A range `(low, high)` is drawn for each trial.
        dispersion: Coefficient of variation of the factors, for operators that scale.

    Returns:
        The stress.

    Example:
        >>> print(sr.stress.named("w_e_to_e_down", 0.25))
        synapses from E units onto E units changed by -25% (dispersion 0.2)
    """
    parts, name = parse(name), spelling(name)
    low, high = _Magnitude(delta=delta).delta
    if low < 0:
        raise InputError(
            f"delta is a magnitude of at least 0, since {name!r} gives the sign, not {low:g}."
        )
    if high > (most := largest_magnitude(name)):
        why = ": a signed delta below -1 would flip signs" if most == 1 else ""
        why = why if is_all_shipped(name) else ". A class of yours can set max_delta = 2, say"
        raise InputError(f"delta of {name!r} must be at most {most:g}, not {high:g}{why}.")
    stress = Stress()
    for part in parts:
        operator = part.kind.from_name(part.words, part.magnitudes(low, high), dispersion)
        alone = Stress((operator,)).during(part.epoch)
        stress += lasting(alone) if part.lasting else alone
    return stress


def lasting(stress: Stress | Operator) -> Stress:
    """Draw a stress's chance once for each network, as in one animal, and not for each trial.

    Args:
        stress: Any stress.

    Returns:
        The same stress, with the same factors or units in training and in every test.

    Example:
        >>> print(sr.stress.lasting(sr.stress.silence("e", fraction=0.1)))
        10% of E units silenced, drawn once for the network
    """
    return Stress(tuple(term.replace(lasting=True) for term in checked_stress(stress).terms))


def scale_weights(
    source: str = "all", target: str = "all", *, delta: Amount, dispersion: float = DISPERSION
) -> Stress:
    """Multiply each synapse of a pathway by a factor of its own, drawn afresh for each trial.

    Args:
        source: The population that sends.
        target: The population that receives.
        delta: The factors' mean minus 1, at least -1. A range is drawn for each trial.
        dispersion: Their coefficient of variation.

    Returns:
        The stress.

    Example:
        >>> sr.stress.scale_weights("e", "e", delta=-0.25) == sr.stress.named("w_e_to_e_down", 0.25)
        True
    """
    return Stress(
        (WeightScaling(source=source, target=target, delta=delta, dispersion=dispersion),)
    )


def scale_gain(population: str = "all", *, delta: Amount, dispersion: float = DISPERSION) -> Stress:
    """Multiply what each unit sends, to other units and to the readout, by a factor of its own.

    Args:
        population: Whose output is scaled.
        delta: The factors' mean minus 1, at least -1. A range is drawn for each trial.
        dispersion: Their coefficient of variation.

    Returns:
        The stress.

    Example:
        >>> print(sr.stress.scale_gain("i", delta=(0, 0.5)))
        the output of I units changed by +0% to +50% (dispersion 0.2)
    """
    return Stress((GainScaling(population=population, delta=delta, dispersion=dispersion),))


def silence(population: str = "all", *, fraction: Amount) -> Stress:
    """Set the output of some units to zero. Each trial picks its own.

    Args:
        population: From which they are picked.
        fraction: Their share of it. A range is drawn for each trial.

    Returns:
        The stress.

    Example:
        >>> print(sr.stress.silence("pv", fraction=0.3))
        30% of PV units silenced
    """
    return Stress((Silencing(population=population, fraction=fraction),))


def add_noise(population: str = "all", *, sigma: Amount) -> Stress:
    """Add state noise that is independent of the network's own.

    Args:
        population: Which units get it.
        sigma: Its amplitude, in the units of `Network.noise`. A range is drawn for each trial.

    Returns:
        The stress.

    Example:
        >>> print(sr.stress.add_noise(sigma=0.1))
        noise of amplitude 0.1 added to all units
    """
    return Stress((AddedNoise(population=population, sigma=sigma),))
