"""Two trained networks: the first of each group of the preset `demo`.

`make examples` remakes them.
"""

from pathlib import Path

from stressrnn import network
from stressrnn.errors import choose

NAMES = ("naive", "resilient")


def load(name: str) -> network.Network:
    """`naive`, trained without stress, or `resilient`, trained under `w_i_to_e_up` up to 0.5."""
    return network.load(Path(__file__).with_name(f"{choose(name, NAMES, 'example')}.npz"))
