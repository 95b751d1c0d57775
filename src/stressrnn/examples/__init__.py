"""Two trained networks: the first of each group of the preset `demo`.

`make examples` remakes them.
"""

from pathlib import Path

from stressrnn import presets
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


def table() -> Path:
    """Find the made-up table of recordings that comes with the package.

    Returns:
        The path of a CSV file, with 50 cells from 5 control and 5 stressed mice.

    Example:
        >>> sr.examples.table().name
        'mice.csv'
    """
    return presets.MADE_UP_TABLE
