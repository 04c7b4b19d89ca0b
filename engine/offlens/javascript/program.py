"""Links some Python functions, and all that they reach, into one script; and encodes the values that it works on."""

import dataclasses
import inspect
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from types import FunctionType

import numpy as np

from offlens.javascript.translator import Untranslatable, translate

# The first member of an encoded value, as `decoding.js` reads it. From _INSTANCE on, it also numbers a layout.
_LIST, _DICT, _SET, _ARRAY, _NUMBER, _SEEN, _INSTANCE = range(7)
_RUNTIME = ("python.js", "library.js", "arrays.js", "numpy.js", "decoding.js")
_LIBRARIES = ("builtins", "collections", "dataclasses", "math", "numpy")


class Program:
    """`entries` are what JavaScript calls. `classes` are those whose instances arrive as data and have methods."""

    def __init__(self, entries: Mapping[str, object], classes: Sequence[type] = ()) -> None:
        self.attributes = {"__getitem__"}
        self._names: dict[int, str] = {}
        self._functions: list[tuple[str, FunctionType]] = []
        self._classes: dict[type, str] = {}
        self._constructed: set[type] = set()
        self._constants: dict[str, object] = {}
        self._definitions: list[str] = []
        self._entries = {name: self.reference(entry, name) for name, entry in entries.items()}
        for each in classes:
            self._class(each)
        self._link()

    def reference(self, value: object, name: str) -> str:
        """The JavaScript name of a global, which is translated later."""
        if isinstance(value, type) and not _is_provided(value):
            self._constructed.add(value)
            return self._class(value)
        if id(value) not in self._names:
            self._names[id(value)] = own = f"{name.partition('[')[0].rpartition('.')[2]}${len(self._names)}"
            if callable(value) and _is_provided(value):
                self._definitions.append(f"const {own} = {_provided(value)};")
            elif isinstance(value, FunctionType):
                self._functions.append((f"const {own} = (", value))
            else:
                self._constants[own] = value
        return self._names[id(value)]

    def _class(self, kind: type) -> str:
        if kind not in self._classes:
            self._classes[kind] = own = f"{kind.__name__}$$${len(self._classes)}"
            self._definitions.append(f"const {own} = pythonClass();")
        return self._classes[kind]

    def _link(self) -> None:
        """A method is translated once any code names it, until nothing more turns up."""
        linked: set[tuple[type, str]] = set()
        while True:
            while self._functions:
                opening, function = self._functions.pop()
                self._definitions.append(f"{opening}{translate(function, self)});")
            members = [each for each in self._used_members() if each not in linked]
            if not members:
                return
            linked.update(members)
            for kind, name in members:
                self._member(kind, name)

    def _used_members(self) -> Iterator[tuple[type, str]]:
        for kind in self._classes:
            yield from ((kind, name) for name in _methods(kind) if name in self.attributes)
            if kind in self._constructed:
                yield kind, "__init__"

    def _member(self, kind: type, name: str) -> None:
        opening, member = f'defineMember({self._classes[kind]}, "{name}", ', vars(kind)[name]
        if isinstance(member, property) and isinstance(member.fget, FunctionType):
            self._functions.append((f'{opening}"get", ', member.fget))
        elif name == "__init__" and dataclasses.is_dataclass(kind):
            fields = dataclasses.fields(kind)
            if any(each.default_factory is not dataclasses.MISSING for each in fields):
                raise Untranslatable(f"{kind.__name__} is made in the HTML report, where it can have no factory.")
            defaults = (
                "undefined" if each.default is dataclasses.MISSING else json.dumps(each.default) for each in fields
            )
            names = json.dumps([each.name for each in fields])
            self._definitions.append(f'{opening}"value", fieldSetter({names}, [{", ".join(defaults)}]));')
        else:
            self._functions.append((f'{opening}"value", ', member))

    def script(self) -> str:
        """An expression whose value has the entries, `decode` for what `encode` wrote, and `plain` for results."""
        entries = "".join(f"{name}: {own}, " for name, own in self._entries.items())
        lines = [
            '"use strict";',
            _runtime(),
            *self._definitions,
            f"const classes = [{', '.join(self._classes.values())}];",
            f"const [{', '.join(self._constants)}] = decode({self.encode(list(self._constants.values()), True)});",
            f"return {{{entries}decode, plain}};",
        ]
        return "(() => {\n" + "\n".join(lines) + "\n})()"

    def encode(self, value: object, whole: bool = False) -> str:
        """JSON. Unless it is wanted whole, attributes that no translated code names are left out."""
        encoder = _Encoder(list(self._classes), self.attributes, whole)
        encoded = encoder.encode(value)
        return json.dumps([encoder.layouts, encoded], separators=(",", ":"))


@cache
def _runtime() -> str:
    return "\n".join(files(__package__).joinpath(name).read_text(encoding="utf-8") for name in _RUNTIME)


def _provided(value: object) -> str:
    name = _library_name(value)
    if f'"{name}":' not in _runtime():
        raise Untranslatable(f"{name} is used in the HTML report: add it to library.js or numpy.js.")
    return f'{"NUMPY" if name.startswith("numpy") else "LIBRARY"}["{name}"]'


def _library_name(value: object) -> str:
    return f"{getattr(value, '__module__', 'numpy')}.{getattr(value, '__name__', '')}"


def _is_provided(value: object) -> bool:
    return _library_name(value).partition(".")[0] in _LIBRARIES


def _methods(kind: type) -> list[str]:
    return [name for name, member in vars(kind).items() if inspect.isfunction(member) or isinstance(member, property)]


class _Encoder:
    def __init__(self, classes: list[type], attributes: set[str], whole: bool) -> None:
        self._classes, self._attributes, self._whole = classes, attributes, whole
        self.layouts: list[tuple[int | None, list[str]]] = []
        self._layout_of: dict[type, int] = {}
        self._seen: dict[int, int] = {}

    def encode(self, value: object) -> object:
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else [_NUMBER, json.dumps(value)]
        if isinstance(value, list | tuple):
            return [_LIST, *map(self.encode, value)]
        if isinstance(value, dict):
            return [_DICT, *(self.encode(part) for pair in value.items() for part in pair)]
        if isinstance(value, set | frozenset):
            return [_SET, *map(self.encode, sorted(value))]
        if isinstance(value, np.ndarray):  # most are nearly all zeros
            places = np.flatnonzero(value)
            steps, members = np.diff(places, prepend=0).tolist(), value.ravel()[places].astype(float).tolist()
            return [_ARRAY, value.dtype.kind, value.shape, steps, self.encode(members)]
        return self._instance(value)

    def _instance(self, value: object) -> list[object]:
        if id(value) in self._seen:
            return [_SEEN, self._seen[id(value)]]
        self._seen[id(value)], kind = len(self._seen), type(value)
        if kind not in self._layout_of:
            if kind not in self._classes and (used := self._attributes.intersection(_methods(kind))):
                raise Untranslatable(f"{kind.__name__}.{min(used)} may run in the HTML report: list its class.")
            self._layout_of[kind] = len(self.layouts)
            number = self._classes.index(kind) if kind in self._classes else None
            self.layouts.append((number, [name for name in vars(value) if self._whole or name in self._attributes]))
        at = self._layout_of[kind]
        return [_INSTANCE + at, *(self.encode(getattr(value, name)) for name in self.layouts[at][1])]
