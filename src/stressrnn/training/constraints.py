"""What training may not change: the sign of each weight, absent synapses, and frozen weights."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float32, Real

from stressrnn._util.arrays import flags
from stressrnn._util.errors import InputError, choose, place
from stressrnn.engine.interface import Weights
from stressrnn.model.equations import Array
from stressrnn.model.network import Network
from stressrnn.model.populations import CellTypes, members, pathway

ARRAYS = ("w_rec", "w_in", "w_out", "x0", "b_rec", "b_out")
"""The attributes of a network that training changes, in the order of `Weights`."""


class Constraints(NamedTuple):
    """The first three hold the sign that each weight keeps: +1, -1, or 0 where none may exist."""

    rec: Float32[Array, "unit unit"]
    inp: Float32[Array, "input unit"]
    out: Float32[Array, "unit output"]
    lowest_x0: Float32[Array, " unit"] | None
    """Where the state is a rate, which cannot be negative."""
    frozen: Any
    """None or, shaped as `Weights`, true for what stays as it is."""

    @classmethod
    def of(
        cls, net: Network, frozen: Iterable[str] = (), frozen_entries: Mapping[str, Any] = {}
    ) -> "Constraints":
        """Inputs excite and E units are read out, unless the network's weights or masks differ."""
        rec = net.mask * net.sign
        inp = np.where(net.w_in < 0, -1, 1) * (1 if net.mask_in is None else net.mask_in)
        usual = net.sign > 0 if net.mask_out is None else net.mask_out * net.sign
        out = np.where(net.w_out == 0, usual, np.sign(net.w_out))
        rec, inp, out = (np.ascontiguousarray(sign.T, np.float32) for sign in (rec, inp, out))
        lowest_x0 = np.minimum(net.x0, 0) if net.update_rule != "voltage" else None
        if net.activation == "tanh":
            lowest_x0 = None
        return cls(rec, inp, out, lowest_x0, _frozen(net, frozen, frozen_entries))

    def with_signs(self, function: Callable[[Any, Any], Any], weights: Weights) -> Weights:
        """`function(sign, array)` for the three matrices."""
        return weights._replace(
            rec=function(self.rec, weights.rec),
            inp=function(self.inp, weights.inp),
            out=function(self.out, weights.out),
        )

    def where_free(self, change: Weights) -> Weights:
        """A gradient or an update, with zeros for what is frozen."""
        if self.frozen is None:
            return change
        return jax.tree.map(lambda stays, array: jnp.where(stays, 0, array), self.frozen, change)


def frozen_synapses(
    names: Iterable[str], sign: Real[np.ndarray, " unit"], cell_type: CellTypes
) -> Bool[np.ndarray, "unit unit"]:
    """Those of the pathways among `names`, (post, pre). Refuses a name that it does not know."""
    synapses = np.zeros((len(sign), len(sign)), bool)
    for name in names:
        if "_to_" in name:
            pre, post = (members(each, sign, cell_type) for each in pathway(name))
            synapses |= np.outer(post, pre)
        else:
            choose(name, [*ARRAYS, "i_to_e"], "array or pathway")
    return synapses


def _frozen(net: Network, names: Iterable[str], entries: Mapping[str, Any]) -> Any:
    if not (names or entries):
        return None
    arrays = {name: getattr(net, name) for name in ARRAYS if getattr(net, name) is not None}
    stays = {name: np.full(array.shape, name in names) for name, array in arrays.items()}
    with place("frozen"):
        stays["w_rec"] |= frozen_synapses(names, net.sign, net.cell_type)
        for name in set(names) & set(ARRAYS) - arrays.keys():
            raise InputError(f"the network has no {name}.")
        for typed, chosen in entries.items():
            name = choose(typed, arrays, "array")
            stays[name] |= flags(chosen, name, arrays[name].shape)
        if all(chosen.all() for chosen in stays.values()):
            raise InputError("nothing is left to train.")
    return Weights._make(stays[name].T if name in stays else None for name in ARRAYS)
