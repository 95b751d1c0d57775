"""`import_network`: tell which tool wrote a file, and ask by name for what the file lacks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stressrnn._util import files, limits
from stressrnn._util.errors import InputError, place, suggests_keywords
from stressrnn.interop import by_hand, masse, psychrnn, pycog, spikernn
from stressrnn.interop.contents import ENDINGS, arrays_in
from stressrnn.interop.options import ImportOptions
from stressrnn.model.network import Network

_TOOLS = (psychrnn, spikernn, pycog, masse)


@suggests_keywords
def import_network(
    path: str | Path,
    *,
    dt_ms: float | None = None,
    tau_ms: float | None = None,
    activation: str | None = None,
    noise: float | None = None,
    update_rule: str | None = None,
    orientation: str | None = None,
    arrays: Mapping[str, str] | None = None,
) -> Network:
    """Read another tool's network. No code in the file is run. What it lacks is asked for.

    Args:
        path: A file of PsychRNN, spikeRNN, pycog or Masse et al.; or any `.npz`, `.mat`, pickle or
            PyTorch checkpoint, with `arrays`.
        dt_ms: Length of one step.
        tau_ms: Time constant.
        activation: relu, softplus, tanh or sigmoid.
        noise: Amplitude of the state noise. For spikeRNN and Masse et al., its SD in one step.
        update_rule: With `arrays`: voltage, rate or rectified.
        orientation: With `arrays`: `post-pre` if a row is a target, and otherwise `pre-post`.
        arrays: The file's name for each of `w_rec`, `w_in` and `w_out`, and for any of `b_rec`,
            `b_out`, `x0`, `sign`, `tau_ms` and the masks. Without it, the error lists the names.

    Returns:
        The network.

    Example:
        >>> np.savez("mine.npz", J=[[0.5, -1], [1, 0]], U=[[1], [0]], V=[[1, 0]])
        >>> sr.import_network(
        ...     "mine.npz", arrays={"w_rec": "J", "w_in": "U", "w_out": "V"},
        ...     orientation="post-pre", update_rule="rate", activation="relu",
        ...     dt_ms=10, tau_ms=50, noise=0.1,
        ... )
        Network(1 E and 1 I relu units, 1 inputs, 1 outputs)
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one file, or use `stressrnn import`.")
    options = ImportOptions(
        dt_ms, tau_ms, activation, noise, update_rule, orientation, arrays or None
    )
    contents = arrays_in(path)
    if contents.keys() >= {"w_rec", "meta", "cell_type"}:
        raise InputError(f"{path} is a stressrnn network already, and needs no import.")
    tool: Any = next((t for t in _TOOLS if t.recognises(contents) and not arrays), by_hand)
    with place(str(path)), np.errstate(all="ignore"):
        try:
            network = tool.network(contents, options)
        except InputError:
            raise
        except (LookupError, ValueError, TypeError, ArithmeticError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "its arrays do not fit"
            raise InputError(f"it was read as {tool.TOOL}, but {cause}.") from None
    record = {"tool": tool.TOOL, "file": path.name} | network.meta.get("imported", {})
    return network.replace(meta={"imported": record})


def import_folder(folder: Path, out: Path, **options: Any) -> Iterator[Network | InputError]:
    """Convert each file in or below a folder. It yields what it wrote, or why it did not."""
    paths = [path for path in _files_below(folder, out) if path.suffix.lower() in ENDINGS]
    if not paths:
        raise InputError(f"{folder} has no file outside {out} that ends in {', '.join(ENDINGS)}.")
    limits.count(len(paths), f"the number of files in {folder}", limits.NETWORKS)
    first_with: dict[str, Path] = {}
    for path in paths:
        target = out / ("-".join(path.relative_to(folder).with_suffix("").parts) + ".npz")
        try:
            network = import_network(path, **options)
            first = first_with.setdefault(files.sha256(network.replace(meta={}).to_bytes()), path)
            if first != path:
                raise InputError(f"{path} is a copy of {first}, and would count twice.")
            if target.exists() and target.read_bytes() != network.to_bytes():
                raise InputError(f"{path}: {target} exists already, and is another network.")
        except InputError as error:
            yield error
        else:
            network.save(target)
            yield network


def _files_below(folder: Path, out: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if not path.is_dir() and not path.resolve().is_relative_to(out.resolve())
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def note_on_other_files(folder: Path, out: Path) -> str:
    endings = Counter(path.suffix.lower() for path in _files_below(folder, out))
    others = [
        f"{n:,} {end or 'with no ending'}" for end, n in endings.items() if end not in ENDINGS
    ]
    return f"Files that were not tried: {', '.join(others)}." if others else ""


def note_on_inputs(network: Network) -> str:
    """What the other tool did to a task's inputs, which here is the task's own job."""
    inputs = network.expected_inputs
    done = [f"a baseline of {inputs['baseline']:g}"] if inputs.get("baseline") else []
    done += [f"noise of SD {inputs['noise_sd']:.3g}"] if inputs.get("noise_sd") else []
    if not done:
        return ""
    rectified = ", and are then rectified" if inputs.get("rectified") else ""
    return (
        f"Its inputs have {' and '.join(done)} at every step{rectified}. Your task must add that."
    )
