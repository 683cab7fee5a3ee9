"""Follows a pickle's opcodes, building records where an unpickler would import and call."""

import pickletools
import warnings
from collections.abc import Iterator
from typing import IO, Any, cast

from tb_featimp import limits
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.pickles import arrays
from tb_featimp.files.pickles.values import Global, Instance, MalformedPickleError, OrderedItems, PersistentId

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = frozenset(
    op.name for op in pickletools.opcodes if op.arg and not op.stack_before and len(op.stack_after) == 1
) - {"GET", "BINGET", "LONG_BINGET", "EXT1", "EXT2", "EXT4", "GLOBAL", "PERSID", "BYTEARRAY8"}
# Hashing a tuple visits all that it holds, which sharing can make exponential.
_MAX_KEY_PARTS = 64
# Python hashes whole numbers modulo this, so larger keys can be made to collide.
_HASH_MODULUS = (1 << 61) - 1


def read_next(file: IO[bytes], name: str, max_bytes: int = limits.MAX_PICKLE_BYTES) -> Any:
    """Returns the pickle at the file's position, and leaves the position just after it.

    NumPy's scalars come back as Python's, and sets as lists. Raises `UnreadableError` for a damaged
    pickle, and `LimitError` for one that is too large.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About escapes in protocol 0's strings.
            return _Parser(_Input(file, name, max_bytes)).run()
    except MalformedPickleError as error:
        raise UnreadableError(
            f"{name} is damaged or is no pickle ({error}). "
            "If it is still being written, wait; otherwise copy or save it again."
        ) from None


class _Input:
    """A file that counts what is read from it, and what is built from that, against the limits."""

    def __init__(self, file: IO[bytes], name: str, max_bytes: int) -> None:
        self._file, self._name, self._max_bytes = file, name, max_bytes
        self._bytes = self._copied = self._steps = 0

    def read(self, length: int) -> bytes:
        self._bytes += length
        if self._bytes > self._max_bytes:
            raise self.too_large(f"{self._max_bytes:,} bytes")
        data = self._file.read(length)
        if len(data) < length:
            raise MalformedPickleError("it is cut short")
        return data

    def readline(self) -> bytes:
        line = self._file.readline(self._max_bytes - self._bytes + 1)
        self._bytes += len(line)
        self.read(0)
        return line

    def count_copy(self, parts: Any) -> None:
        """Counts values that are about to be copied: the memo could offer the same ones again and again."""
        if isinstance(parts, tuple):
            self._copied += sum(len(part) for part in parts[:8] if isinstance(part, str | bytes | list))
        if self._copied > 4 * self._bytes + (1 << 20):
            raise self.too_large("four times its own size in copies")

    def opcodes(self) -> Iterator[tuple[str, Any]]:
        decoded = pickletools.genops(cast(IO[bytes], self))
        while True:
            self._steps += 1
            if self._steps > limits.MAX_PICKLE_OPCODES:
                raise self.too_large(f"{limits.MAX_PICKLE_OPCODES:,} instructions")
            try:
                opcode, argument, _ = next(decoded)
            except ValueError:
                raise MalformedPickleError("an instruction cannot be decoded") from None
            yield opcode.name, argument

    def too_large(self, limit: str) -> LimitError:
        return LimitError(
            f"The pickle in {self._name} holds more than {limit}, so it is not read. "
            "Save the model and its preprocessors apart from any data."
        )


class _Parser:
    def __init__(self, source: _Input, nested: bool = False) -> None:
        self._input, self._nested = source, nested
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._built: dict[Instance, Any] = {}
        """Arrays, by the instance that stood for each when it entered the memo."""

    def run(self) -> Any:
        for name, argument in self._input.opcodes():
            if name in _LITERALS:
                self._stack.append(argument)
            elif name in _CONSTANTS:
                self._stack.append(_CONSTANTS[name])
            elif name == "STOP":
                break
            elif not (self._memo_step(name, argument) or self._stack_step(name) or self._fill_step(name)):
                self._push(self._container(name, argument))
        return self._pop()

    def _push(self, value: Any) -> None:
        self._stack.append(value)

    def _top(self) -> Any:
        if not self._stack:
            raise MalformedPickleError("an instruction lacks its operand")
        return self._stack[-1]

    def _pop(self) -> Any:
        self._top()
        return self._stack.pop()

    def _last(self, count: int) -> list[Any]:
        return [self._pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        if not self._marked:
            raise MalformedPickleError("an instruction lacks its mark")
        values, self._stack = self._stack, self._marked.pop()
        return values

    def _memo_step(self, name: str, argument: Any) -> bool:
        match name:
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else _key(argument)] = self._top()
            case "BINGET" | "LONG_BINGET" | "GET":
                if argument not in self._memo:
                    raise MalformedPickleError("it refers to a value that it has not stored")
                value = self._memo[argument]
                self._push(self._built.get(value, value) if isinstance(value, Instance) else value)
            case _:
                return False
        return True

    def _stack_step(self, name: str) -> bool:
        match name:
            case "MARK":
                self._marked.append(self._stack)
                self._stack = []
                if len(self._marked) > limits.MAX_PICKLE_DEPTH:
                    raise self._input.too_large(f"{limits.MAX_PICKLE_DEPTH:,} levels of nesting")
            case "POP" if self._stack:
                self._pop()
            case "POP" | "POP_MARK":
                self._since_mark()
            case "DUP":
                self._push(self._top())
            case _:
                return name in ("PROTO", "FRAME", "READONLY_BUFFER")
        return True

    def _fill_step(self, name: str) -> bool:
        match name:
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = self._last(1) if name == "APPEND" else self._since_mark()
                target = self._top()
                _require(target.elements if isinstance(target, Instance) else target, list).extend(values)
            case "SETITEM" | "SETITEMS":
                pairs = _pairs(self._last(2) if name == "SETITEM" else self._since_mark())
                target = self._top()
                _require(target.entries if isinstance(target, Instance) else target, dict).update(pairs)
            case "BUILD":
                self._push(self._with_state(*self._last(2)))
            case _:
                return False
        return True

    def _container(self, name: str, argument: Any) -> Any:
        match name:
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._last(int(name[-1])))
            case "TUPLE":
                return tuple(self._since_mark())
            case "EMPTY_LIST" | "EMPTY_SET":
                return []
            case "LIST" | "FROZENSET":
                return self._since_mark()
            case "EMPTY_DICT":
                return {}
            case "DICT":
                return _pairs(self._since_mark())
            case "BYTEARRAY8":
                return bytes(argument)
        return self._object(name, argument)

    def _object(self, name: str, argument: Any) -> Any:
        match name:
            case "GLOBAL":
                return Global(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return Global(*(_require(part, str) for part in self._last(2)))
            case "REDUCE" | "NEWOBJ":
                return self._call(*self._last(2))
            case "NEWOBJ_EX":
                function, args, kwargs = self._last(3)
                return _instance(function, args, kwargs)
            case "INST":
                return self._call(Global(*argument.split(" ", 1)), tuple(self._since_mark()))
            case "OBJ":
                function, *args = self._since_mark() or [None]
                return self._call(function, tuple(args))
            case "PERSID" | "BINPERSID":
                return PersistentId(argument if name == "PERSID" else self._pop())
        raise MalformedPickleError(f"its {name} instruction needs something from outside the file")

    def _call(self, function: Any, args: Any) -> Any:
        call = _instance(function, args, {})
        module = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(call.module, call.module)
        match module, call.name, call.args:
            case "collections", "OrderedDict" | "defaultdict", (list() as pairs,):
                self._input.count_copy(args)
                return OrderedItems(_pairs([part for pair in pairs for part in _pair(pair)]))
            case "collections", "OrderedDict" | "defaultdict", _:
                return OrderedItems()
            case "builtins", "set" | "frozenset" | "bytearray", (list() | bytes() as contents,):
                return contents
            case "builtins", "bytes" | "bytearray", ():
                return b""
            case "_codecs", "encode", (str(text), str()):
                self._input.count_copy(args)
                return arrays.latin1(text)
            case "copyreg", "_reconstructor", (Global() as cls, _, contents):
                return _instance(cls, () if contents is None else (contents,), {})
        if module.partition(".")[0] == "numpy":
            self._input.count_copy(args)
            if (value := arrays.from_call(call)) is not None:
                return value
        return call

    def _with_state(self, target: Any, state: Any) -> Any:
        _require(target, Instance, OrderedItems).state = state
        if not isinstance(target, Instance):
            return target
        value = None
        if arrays.is_from_numpy(target, "_reconstruct"):
            self._input.count_copy(state)
            value = arrays.from_state(state) if isinstance(state, tuple) else None
        elif arrays.is_joblib_array(target) and not self._nested:
            value = arrays.from_joblib(target, self._input.read, _Parser(self._input, nested=True).run)
        return target if value is None else self._built.setdefault(target, value)


def _instance(function: Any, args: Any, kwargs: Any) -> Instance:
    if isinstance(function, PersistentId):  # PyTorch's older format stores a class with its source.
        parts = _require(function.value, tuple)[:4]
        function = next((part for part in parts if isinstance(part, Global)), None)
    if isinstance(function, Instance):  # The result of another call, such as a bound method.
        return Instance(function.module, "__call__", (function, _require(args, tuple)))
    _require(function, Global)
    return Instance(function.module, function.name, _require(args, tuple), _require(kwargs, dict))


def _require(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise MalformedPickleError("an instruction is applied to the wrong kind of value")
    return value


def _pair(value: Any) -> Any:
    if len(_require(value, list, tuple)) != 2:
        raise MalformedPickleError("a key lacks its value")
    return value


def _pairs(values: list[Any]) -> dict[Any, Any]:
    if len(values) % 2:
        raise MalformedPickleError("a key lacks its value")
    return dict(zip(map(_key, values[::2]), values[1::2], strict=True))


def _key(key: Any) -> Any:
    """Returns the key, or an instance that holds it if it cannot be hashed quickly and evenly."""
    parts = [key]
    for part in parts:
        if isinstance(part, tuple) and len(parts) + len(part) <= _MAX_KEY_PARTS:
            parts.extend(part)
        elif not (
            isinstance(part, str | bytes | float | Global | Instance | PersistentId | None)
            or (isinstance(part, int) and abs(part) < _HASH_MODULUS << 4)
        ):
            return Instance("builtins", "object", (key,))
    return key
