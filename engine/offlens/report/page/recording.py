"""Records what the model does with a device's parameters, as formulas that `static/formulas.js` can compute again.

The model runs as always, on numbers that also note each operation:

    Recorded(EU_count) * 2 + table.items  ->  ["add", ["multiply", ["parameter", "EU_count"], 2], [...]]

An operation that cannot be noted, such as an `if` on a comparison, still gives the right result. The parameters that
led to it become `fixed`, and the page disables their sliders.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# `formulas.js` has a function for each, under the same name.
ARITHMETIC = {
    *("add", "subtract", "multiply", "divide", "power", "negative", "absolute", "maximum", "minimum"),
    *("sqrt", "exp", "log", "log2", "ceil", "floor", "rint", "trunc"),
}
CONDITIONS = {
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "bitwise_and",
    "bitwise_or",
    "invert",
}


class Formulas:
    """A list of nodes. Each is an operation with the numbers of its operands, and is held once for all devices."""

    def __init__(self) -> None:
        self.nodes: list[tuple[object, ...]] = []
        self._numbers: dict[tuple[object, ...], int] = {}

    def node(self, *parts: object) -> int:
        if parts not in self._numbers:
            self._numbers[parts] = len(self.nodes)
            self.nodes.append(parts)
        return self._numbers[parts]

    def constant(self, value: object) -> int:
        array = np.asarray(value, float)
        key = (array.shape, array.tobytes())
        if key not in self._numbers:
            self._numbers[key] = len(self.nodes)
            numbers = [_written(number) for number in array.ravel().tolist()]
            self.nodes.append(("constant", numbers if array.ndim else numbers[0]))
        return self._numbers[key]


def _written(number: float) -> float | str:
    """JSON has no infinity, so that is written as JavaScript's `Number` reads it."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


@dataclass(frozen=True)
class Recording:
    """One run of the model."""

    formulas: Formulas
    fixed: set[str]  # the parameters that something was done with which the formulas do not hold

    def parameter(self, key: str, value: float) -> "Recorded":
        return Recorded(self, np.float64(value), self.formulas.node("parameter", key), frozenset([key]), True)


class Recorded(NDArrayOperatorsMixin):
    """A number or an array of one dimension, with the node that computes it."""

    def __init__(
        self, recording: Recording, value: Any, node: int, parameters: frozenset[str], is_parameter: bool = False
    ) -> None:
        self._recording, self._value, self._is_parameter = recording, value, is_parameter
        self.node, self.parameters = node, parameters

    def _result(self, operation: str, value: Any, *operands: Any) -> Any:
        """Returns `value`, which the operation gave for these operands, with its node."""
        if value.ndim > 1:
            _fixed(operands)
            return value
        formulas = self._recording.formulas
        nodes, parameters = [], frozenset[str]()
        for operand in operands:
            if isinstance(operand, Recorded):
                nodes.append(operand.node)
                parameters |= operand.parameters
            else:
                nodes.append(formulas.constant(_fixed(operand)))
        return Recorded(self._recording, value, formulas.node(operation, *nodes), parameters)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if options.keys() == {"out"} and isinstance(options["out"][0], Recorded):
            options = {}  # `a += b` makes a new array
        if method == "__call__" and not options and ufunc.__name__ in ARITHMETIC | CONDITIONS:
            value = ufunc(*map(_value_of, operands))
            if (value.dtype == bool) == (ufunc.__name__ in CONDITIONS):  # or else JavaScript's result would differ
                return self._result(ufunc.__name__, value, *operands)
        return getattr(ufunc, method)(*_fixed(operands), **_fixed(options))

    def __array_function__(self, function: Callable[..., Any], _: object, arguments: Any, options: Any) -> Any:
        call: Any = None if options else (function, *arguments)
        match call:
            case (np.clip, value, least, most) if least is not None and most is not None:
                return np.minimum(np.maximum(value, least), most)
            case (np.choose, position, list(choices)):
                value = np.choose(_value_of(position), [_value_of(choice) for choice in choices])
                return self._result("choose", value, position, *choices)
            case (np.where, _, _, _) | (np.bincount, _, _, _) | (np.sum, _):
                return self._result(function.__name__, function(*map(_value_of, arguments)), *arguments)
        return function(*_fixed(arguments), **_fixed(options))

    def __getitem__(self, positions: Any) -> Any:
        indices = np.asarray(_fixed(positions))
        if np.ndim(self._value) == 1 and (indices.dtype.kind == "i" or not indices.size):
            return self._result("take", self._value[indices.astype(int)], self, indices)
        return self.fix()[_fixed(positions)]

    def item(self, *position: int) -> Any:
        return self[position[0]] if position else self

    def sum(self) -> Any:
        return np.sum(self)

    def astype(self, kind: type) -> Any:
        if kind is int:
            return self._result("trunc", self._value.astype(int), self)
        if kind is float:
            return Recorded(self._recording, self._value.astype(float), self.node, self.parameters)
        return self.fix().astype(kind)

    def __round__(self, digits: int | None = None) -> Any:
        return np.rint(self) if digits is None else round(self.fix(), digits)

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def fix(self) -> Any:
        """Returns the plain value, which holds only while its parameters stay as they are."""
        self._recording.fixed.update(self.parameters)
        return self._value

    def __bool__(self) -> bool:
        """No slider reaches zero, so asking whether a device has a parameter fixes nothing."""
        return self._is_parameter or bool(self.fix())

    def __float__(self) -> float:
        return float(self.fix())

    def __int__(self) -> int:
        return int(self.fix())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.fix(), dtype)

    def __setitem__(self, positions: Any, value: Any) -> None:
        self._value = self.fix().copy()
        self._value[_fixed(positions)] = _fixed(value)
        self.node = self._recording.formulas.constant(self._value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.fix(), name)


def _value_of(operand: Any) -> Any:
    return operand._value if isinstance(operand, Recorded) else operand


def _fixed(value: Any) -> Any:
    """Returns the value with each Recorded in it replaced by its plain value."""
    match value:
        case Recorded():
            return value.fix()
        case list() | tuple():
            return type(value)(map(_fixed, value))
        case dict():
            return {key: _fixed(member) for key, member in value.items()}
    return value
