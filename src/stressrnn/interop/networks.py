"""`import_network`: choose the reader, and ask by name for what the file lacks."""

from pathlib import Path

from stressrnn._util.errors import InputError, choose, place
from stressrnn.interop import psychrnn, spikernn
from stressrnn.model.network import Network

_READERS = {".npz": psychrnn, ".mat": spikernn}


def import_network(
    path: str | Path,
    *,
    dt_ms: float | None = None,
    tau_ms: float | None = None,
    activation: str | None = None,
    noise: float | None = None,
) -> Network:
    """Read another tool's network. Nothing in the file is unpickled.

    Args:
        path: A PsychRNN `.npz` or a spikeRNN `.mat` file.
        dt_ms: Length of one step. Neither tool's file holds it.
        tau_ms: Time constant, for PsychRNN.
        activation: relu, softplus, tanh or sigmoid, for PsychRNN.
        noise: PsychRNN's `rec_noise`. For spikeRNN, it replaces that model's SD of 0.1 a step.

    Returns:
        The network.

    Example:
        >>> np.savez(
        ...     "psychrnn.npz", W_rec=[[0.5, -1], [1, 0]], W_in=[[1], [0]], W_out=[[1, 0]],
        ...     b_rec=[0, 0], b_out=[0], init_state=[[0, 0]],
        ... )
        >>> sr.import_network("psychrnn.npz", dt_ms=10, tau_ms=50, activation="tanh", noise=0.2)
        Network(1 E and 1 I tanh units, 1 inputs, 1 outputs)
    """
    path = Path(path)
    reader = _READERS[choose(path.suffix, _READERS, "file ending")]
    arrays = reader.arrays(path)
    settings = {"dt_ms": dt_ms, "tau_ms": tau_ms, "activation": activation, "noise": noise}
    with place(str(path)):
        reader.check_dale(arrays)
        if lacking := [name for name in reader.NEEDS if settings[name] is None]:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in lacking)
            raise InputError(
                f"the file does not hold {', '.join(lacking)}. Give {flags}, or in Python the "
                "arguments of those names."
            )
        network = reader.network(arrays, **settings)
    return network.replace(meta={"imported": {"tool": reader.TOOL, "file": path.name}})
