"""Checks the named axes of every array that passes into or out of an annotated function.

Within one call, a name must stand for one length. Arrays inside tuples, lists, dicts and the
engines' records count too. Nothing but arrays is checked, so bad input still gets its own error.
"""

import dataclasses
import inspect
import types
import typing

import jax
import jaxtyping
import numpy as np

PACKAGES = ["model", "stress", "tasks", "engine", "training", "analysis", "screening"]
# These take anything that can be made an array, and check its shape themselves.
CONVERT_THEIR_ARGUMENTS = ("Network.__init__", "Trials.__init__")


def checked(function):
    """jaxtyping calls this on a stand-in that has the real function's signature."""
    signature = inspect.signature(function)
    hints = {
        name: p.annotation for name, p in signature.parameters.items() if has_axes(p.annotation)
    }
    returns = signature.return_annotation if has_axes(signature.return_annotation) else None
    if function.__qualname__.endswith(CONVERT_THEIR_ARGUMENTS) or not (hints or returns):
        return function

    def checking(*arguments, **keywords):
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            if name in hints:
                many = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
                for each in value.values() if many else [value]:
                    require(each, hints[name])
        result = function(*arguments, **keywords)
        if returns:
            require(result, returns)
        return result

    return checking


def require(value, hint):
    if not fits(value, hint):
        raise TypeError(f"{value!r:.200} does not have the axes of {hint}")


def is_array(hint):
    return isinstance(hint, type) and issubclass(hint, jaxtyping.AbstractArray)


def fields_of(hint):
    """Of a record that JAX passes around. Other classes check their arrays as they are made."""
    named_tuple = isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields")
    if named_tuple or (dataclasses.is_dataclass(hint) and "__no_type_check__" in vars(hint)):
        return hint.__annotations__
    return {}


def has_axes(hint):
    if typing.get_origin(hint) is typing.Annotated:  # stacked, with one more axis than it says
        return False
    inner = [*typing.get_args(hint), *fields_of(hint).values()]
    return is_array(hint) or any(has_axes(each) for each in inner if not isinstance(each, list))


def fits(value, hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if is_array(hint):
        return isinstance(value, hint)
    if origin in (typing.Union, types.UnionType):
        others = [each for each in arguments if not has_axes(each)]
        if others and not isinstance(value, np.ndarray | jax.Array | tuple):
            return True
        return any(fits(value, each) for each in arguments if has_axes(each))
    if not has_axes(hint):
        return True
    if fields := fields_of(hint):
        return all(fits(getattr(value, name), each) for name, each in fields.items())
    if origin is tuple and arguments[-1] is not Ellipsis:
        return all(fits(*pair) for pair in zip(value, arguments, strict=True))
    if isinstance(value, dict):
        return all(fits(each, arguments[1]) for each in value.values())
    if isinstance(value, list | tuple):
        return all(fits(each, arguments[0]) for each in value)
    return True  # a function or an iterator, which cannot be looked into
