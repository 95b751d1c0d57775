"""Two trained networks: the first of each group of the preset `demo`.

`make examples` remakes them.
"""

from pathlib import Path

from stressrnn._util.errors import choose
from stressrnn.model import network

NAMES = ("naive", "resilient")


def load(name: str) -> network.Network:
    """Open one of the two trained networks that come with the package.

    Args:
        name: `naive`, trained without stress, or `resilient`, trained under `w_i_to_e_up` at
            magnitudes up to 0.5.

    Returns:
        A network of 200 units that does `sr.tasks.DelayedComparison()`.

    Example:
        >>> sr.examples.load("resilient").n_units
        200
    """
    return network.load(Path(__file__).with_name(f"{choose(name, NAMES, 'example')}.npz"))
