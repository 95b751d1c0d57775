"""`import_network`: choose the reader, and ask by name for what the file lacks."""

from pathlib import Path

from stressrnn.errors import InputError, choose, place
from stressrnn.interop import psychrnn, spikernn
from stressrnn.network import Network

_READERS = {".npz": psychrnn, ".mat": spikernn}


def import_network(
    path: str | Path,
    *,
    dt_ms: float | None = None,
    tau_ms: float | None = None,
    activation: str | None = None,
    noise: float | None = None,
) -> Network:
    """Read a PsychRNN .npz or a spikeRNN .mat file. Nothing in it is unpickled.

    A PsychRNN file needs all four settings, where `noise` is its `rec_noise`. A spikeRNN file
    needs `dt_ms`; `noise` replaces the SD of 0.1 per step that spikeRNN's model always has.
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
