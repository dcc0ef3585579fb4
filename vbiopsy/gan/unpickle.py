"""Read a pickle as plain data. The standard library splits it into opcodes; nothing is imported or called."""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

MAX_OPCODES = 2_000_000

_LITERALS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"}
    | {
        f"{prefix}BIN{kind}{width}"
        for kind in ("UNICODE", "BYTES")
        for prefix, width in (("SHORT_", ""), ("", ""), ("", 8))
    }
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONTAINERS = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": list}
_OPERANDS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}


@dataclass(frozen=True)
class Global:
    """An allowed name, and the function of ours that is given the arguments in its place."""

    name: str
    stand_in: Callable[..., object]


def read_pickle(file: BinaryIO, allow: Callable[[str], Global]) -> Any:
    """The next pickle in `file`. `allow` gets each dotted name that it holds, and raises to refuse it.

    Sets become lists, a persistent id stands for itself, and objects' state is dropped. A malformed pickle raises
    ValueError, TypeError, LookupError or AttributeError.
    """
    machine = _Machine(allow)
    for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
        if count > MAX_OPCODES:
            raise ValueError(f"it has more than {MAX_OPCODES:,} instructions")
        machine.run(opcode.name, argument)
    return machine.stack.pop()


class _Machine:
    def __init__(self, allow: Callable[[str], Global]) -> None:
        self.allow = allow
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def run(self, name: str, argument: Any) -> None:
        if name in _LITERALS or name in _CONSTANTS:
            self.stack.append(_CONSTANTS.get(name, argument))
        elif name in _CONTAINERS:
            self.stack.append(_CONTAINERS[name]())
        elif name == "MARK":
            self.marks.append(len(self.stack))
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            self.stack.append(self.memo[argument])
        elif name in _OPERANDS or name in ("TUPLE", "FROZENSET", "APPENDS", "ADDITEMS", "SETITEMS"):
            self._collect(name)
        elif name not in ("PROTO", "FRAME", "BINPERSID", "STOP"):
            self._construct(name, argument)

    def _collect(self, name: str) -> None:
        start = len(self.stack) - _OPERANDS[name] if name in _OPERANDS else self.marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        if name.startswith("SETITEM"):
            # Hashing a deeply nested key would overflow the interpreter's stack.
            if not all(isinstance(key, str | int | None) for key in items[::2]):
                raise ValueError("a dictionary has a key that is neither text nor a number")
            dict.update(self.stack[-1], zip(items[::2], items[1::2], strict=True))
        elif name.startswith(("APPEND", "ADDITEMS")):
            list.extend(self.stack[-1], items)
        else:
            self.stack.append(tuple(items))

    def _construct(self, name: str, argument: Any) -> None:
        if name == "GLOBAL":
            self.stack.append(self.allow(argument.replace(" ", ".")))
        elif name == "STACK_GLOBAL":
            self.stack[-2:] = [self.allow(".".join([self.stack[-2], self.stack[-1]]))]
        elif name in ("REDUCE", "NEWOBJ"):
            self.stack[-2:] = [self.stack[-2].stand_in(*self.stack[-1])]
        elif name == "BUILD":
            self.stack.pop()
        else:
            raise ValueError(f"it has the instruction {name}, which no snapshot needs")
