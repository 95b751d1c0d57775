"""Reading a pickle as data. Nothing that it names is imported or called.

A pickle is a program for a small stack machine, and this is such a machine. It builds numbers,
text, bytes, lists, tuples, dicts, and the arrays of `_BUILDERS`. Anything else becomes an `Inert`
that only holds what it was given.
"""

import codecs
import dataclasses
import io
import math
import pickletools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from stressrnn._util import limits
from stressrnn._util.errors import InputError

_LONGEST_NAME, _MOST_AXES, _MOST_COPIES = 200, 8, 4
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|UNICODE|BYTES|BYTEARRAY)[1248]?")
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}


@dataclasses.dataclass(eq=False, repr=False)
class Inert:
    """A name, or what calling it would have made."""

    name: str
    arguments: Any = ()
    state: Any = None
    items: Any = None
    """What was appended to it, or set in it."""
    array: np.ndarray | None = None
    """Its numbers, if it is one of NumPy's arrays or scalars."""


def load(file: io.BytesIO, stored_elsewhere: list[Inert] | None = None) -> Any:
    """The next pickle in `file`. Damage raises one of Python's ordinary errors.

    Each reference to data outside the pickle is added to `stored_elsewhere`.
    """
    return _Machine(file, [] if stored_elsewhere is None else stored_elsewhere).run()


class _Machine:
    def __init__(self, file: io.BytesIO, stored_elsewhere: list[Inert]) -> None:
        self.file, self.stored_elsewhere = file, stored_elsewhere
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.bytes_left = _MOST_COPIES * len(file.getvalue())

    def run(self) -> Any:
        for _ in range(limits.PICKLE_STEPS):
            if (opcode := _OPCODES.get(self.file.read(1))) is None:
                raise ValueError("it ends too soon, or is not a pickle")
            if opcode.name == "STOP":
                return self.stack.pop()
            argument: Any
            if opcode.name == "STRING":  # of Python 2, which may hold any bytes
                argument = codecs.decode(self.file.readline().rstrip()[1:-1], "unicode_escape")
            else:
                argument = opcode.arg and opcode.arg.reader(self.file)
            self.obey(opcode.name, argument)
        raise InputError(f"it has more than the limit of {limits.PICKLE_STEPS:,} parts.")

    def obey(self, instruction: str, argument: Any) -> None:
        stack = self.stack
        match instruction:
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" | "PUT":
                self.memo[len(self.memo) if argument is None else argument % 2**32] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self.memo[argument])
            case "MARK":
                self.marks.append(len(stack))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "LIST" | "FROZENSET":
                stack.append(self.since_mark())
            case "TUPLE":
                stack.append(tuple(self.since_mark()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self.last(int(instruction[-1]))))
            case "DICT":
                stack.append(_by_key(self.since_mark()))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added = self.last(1) if instruction == "APPEND" else self.since_mark()
                _items_of(stack[-1], list).extend(added)
            case "SETITEM" | "SETITEMS":
                added = self.last(2) if instruction == "SETITEM" else self.since_mark()
                _items_of(stack[-1], dict).update(_by_key(added))
            case "GLOBAL":
                stack.append(_named(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(_named(*self.last(2)))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                function, arguments, *_ = self.last(3 if instruction == "NEWOBJ_EX" else 2)
                stack.append(self.as_if_called(function, arguments))
            case "INST" | "OBJ":
                stack.append(Inert("an instance", tuple(self.since_mark())))
            case "BUILD":
                self.set_state(*self.last(1))
            case "BINPERSID":
                stack.append(Inert("stored elsewhere", stack.pop()))
                self.stored_elsewhere.append(stack[-1])
            case "PERSID" | "EXT1" | "EXT2" | "EXT4":
                stack.append(Inert("stored elsewhere"))
            case "POP":
                (self.marks if self.marks[-1:] == [len(stack)] else stack).pop()
            case "POP_MARK":
                self.since_mark()
            case "DUP":
                stack.append(stack[-1])
            case "PROTO" | "FRAME":
                pass
            case _ if instruction in _CONSTANTS:
                stack.append(_CONSTANTS[instruction])
            case _ if _LITERAL.fullmatch(instruction):
                stack.append(argument)
            case _:
                raise ValueError("its arrays are stored outside it")

    def last(self, n: int) -> list[Any]:
        return [self.stack.pop() for _ in range(n)][::-1]

    def since_mark(self) -> list[Any]:
        return self.last(len(self.stack) - self.marks.pop())

    def as_if_called(self, function: Inert, arguments: tuple[Any, ...]) -> Any:
        builder = _BUILDERS.get(function.name)
        return builder(self, *arguments[:5]) if builder else Inert(function.name, arguments)

    def set_state(self, state: Any) -> None:
        target = self.stack[-1]
        target.state = state
        if target.name == "numpy.multiarray._reconstruct":
            *_, shape, dtype, is_fortran, content = state[-4:]
            target.state, target.array = None, self.array(content, dtype, shape, is_fortran is True)

    def as_bytes(self, content: str | bytes) -> bytes:
        """Python 2's bytes arrive as text. A file could name one long text a million times."""
        if isinstance(content, str):
            self.spend(len(content))
            return content.encode("latin-1")
        return content

    def spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise ValueError("it unpacks to many times its size")

    def array(self, content: Any, dtype: Inert, shape: Any, is_fortran: bool) -> np.ndarray | None:
        """None for arrays of objects or records."""
        code, order = dtype.arguments[0], dtype.state[1]
        if not re.fullmatch(r"[biufSU]\d{1,4}", code) or order not in ("<", ">", "|", "="):
            return None
        values = np.frombuffer(self.as_bytes(content), order + code)
        if math.prod(sizes(shape)) != len(values):
            raise ValueError("the size of an array does not fit its shape")
        return values.reshape(shape, order="F" if is_fortran else "C")

    def ordered_dict(self, pairs: Any = ()) -> Inert:
        self.spend(len(pairs))
        return Inert("a dict", items=_by_key([each for pair in pairs for each in pair[:2]]))


def sizes(given: Any) -> tuple[int, ...]:
    """A shape, or other counts that a file gives."""
    if len(given) > _MOST_AXES or not all(type(n) is int and 0 <= n < 2**40 for n in given):
        raise ValueError("an array has an impossible shape")
    return tuple(given)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": lambda machine, text, encoding: machine.as_bytes(text),
    "builtins.bytes": lambda machine: b"",
    "collections.OrderedDict": _Machine.ordered_dict,
    "numpy.multiarray.scalar": lambda machine, dtype, content: Inert(
        "a number", array=machine.array(content, dtype, (), False)
    ),
    "numpy.numeric._frombuffer": lambda machine, content, dtype, shape, order, *axes: Inert(
        "an array",
        array=None if order == "K" else machine.array(content, dtype, shape, order == "F"),
    ),
}


def _named(module: str, name: str) -> Inert:
    """With one spelling for all versions of NumPy and Python."""
    text = module[:_LONGEST_NAME] + "." + name[:_LONGEST_NAME]
    text = re.sub(r"^numpy\._?core\.", "numpy.", text).replace("__builtin__", "builtins")
    return Inert(text)


def _items_of(target: Any, kind: type) -> Any:
    if not isinstance(target, Inert):
        return target
    target.items = kind() if target.items is None else target.items
    return target.items


def _by_key(keys_and_values: list[Any]) -> dict[str, Any]:
    """Only text and small numbers are kept as keys: even hashing a tuple can take for ever."""
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    return {
        str(key)[:_LONGEST_NAME]: value
        for key, value in pairs
        if isinstance(key, str) or (isinstance(key, int | float) and -1e18 < key < 1e18)
    }
