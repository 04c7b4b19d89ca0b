"""A rule for each standard algorithm, which gives the loop that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass, field

from offlens.kernel.c.lowering import blocks, callables, iterators
from offlens.kernel.c.lowering.texts import as_operand, one_line
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import IDENTIFIER, Node


@dataclass
class Writing:
    """The loop for one call, as a rule puts it together."""

    call: Node
    arguments: list[Node]  # without an execution policy
    names: Names
    index: str
    first: int = 0  # the index of its first iteration
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    reserved: set[str] = field(default_factory=set)  # names that a lambda's variables must not hide

    def __post_init__(self) -> None:
        plain = (argument for argument in self.arguments if "(lambda at" not in argument.type.name)
        self.reserved = {self.index, *(word for argument in plain for word in IDENTIFIER.findall(argument.text))}

    @property
    def count(self) -> str:
        if self.call.name.startswith("mem"):
            return blocks.count(self.call)
        if self.call.name.endswith("_n"):
            return f"(long){as_operand(self.arguments[1])}"
        return iterators.count(*self.arguments[:2])

    def element(self, argument: int) -> str:
        return iterators.position(self.arguments[argument]).element(self.index)

    def end_of(self, argument: int) -> str:
        """Returns the iterator behind the last element that was written."""
        return f"({as_operand(self.arguments[argument])} + ({self.count}))"

    def apply(self, argument: int, *operands: str, total: str = "") -> str:
        statements, value = callables.apply(self.arguments[argument], operands, self.names, self.reserved, total)
        self.body += statements
        return value

    def variable(self, type: str, wanted: str, start: str) -> str:
        name = self.names.fresh(wanted)
        self.before.append(f"{type} {name} = {start};")
        return name

    def accumulate(self, start: str, function: int, term: str) -> str:
        """`function` is the argument that joins a term to the total, if there is such an argument."""
        total = self.variable("auto", "total", start)
        operator = callables.operator_of(self.arguments[function]) if function < len(self.arguments) else "+"
        if operator in ("+", "*"):
            self.body.append(f"{total} {operator}= {term};")
        else:
            value = self.apply(function, total, term if _is_element(term) else f"({term})", total=total)
            self.body.append(f"{total} = {value};")
        return total


def _is_element(text: str) -> bool:
    return text.endswith("]") and text.count("[") == 1 and " " not in text.partition("[")[0]


def _for_each(loop: Writing) -> str:
    """std::for_each(v.begin(), v.end(), f)
    -> f(v[i]);"""
    if value := loop.apply(2, loop.element(0)):
        loop.body.append(f"{value};")
    return ""


def _transform(loop: Writing) -> str:
    """std::transform(a.begin(), a.end(), b.begin(), f)
    -> b[i] = f(a[i]);"""
    output = len(loop.arguments) - 2
    inputs = [loop.element(0), loop.element(2)] if output == 3 else [loop.element(0)]
    value = loop.apply(output + 1, *inputs)
    loop.body.append(f"{loop.element(output)} = {value};")
    return loop.end_of(output)


def _fill(loop: Writing) -> str:
    """std::fill(v.begin(), v.end(), x)
    -> v[i] = x;"""
    value = loop.arguments[2]
    is_literal = value.bare.kind.endswith(("LITERAL", "LITERAL_EXPR"))
    name = value.text if is_literal else loop.variable("const auto", "filling", one_line(value))
    loop.body.append(f"{loop.element(0)} = {name};")
    return loop.end_of(0)


def _copy(loop: Writing) -> str:
    """std::copy(a.begin(), a.end(), b.begin())
    -> b[i] = a[i];"""
    loop.body.append(f"{loop.element(2)} = {loop.element(0)};")
    return loop.end_of(2)


def _block(loop: Writing) -> str:
    """memset(a, 0, n * sizeof *a)
    -> a[i] = 0;"""
    loop.body.append(blocks.assignment(loop.call, loop.index))
    return ""


def _accumulate(loop: Writing) -> str:
    """std::accumulate(v.begin(), v.end(), 0.0)
    -> total += v[i];"""
    has_start = len(loop.arguments) > 2
    start = one_line(loop.arguments[2]) if has_start else f"static_cast<{loop.call.type.name}>(0)"
    return loop.accumulate(start, 3, loop.element(0))


def _inner_product(loop: Writing) -> str:
    """std::inner_product(a.begin(), a.end(), b.begin(), 0.0)
    -> total += a[i] * b[i];"""
    factors = loop.element(0), loop.element(2)
    term = loop.apply(5, *factors) if len(loop.arguments) == 6 else " * ".join(factors)
    return loop.accumulate(one_line(loop.arguments[3]), 4, term)


def _transform_reduce(loop: Writing) -> str:
    """std::transform_reduce(v.begin(), v.end(), 0.0, std::plus<>(), f)
    -> total += f(v[i]);"""
    if len(loop.arguments) != 5:
        return _inner_product(loop)
    return loop.accumulate(one_line(loop.arguments[2]), 3, loop.apply(4, loop.element(0)))


def _count(loop: Writing) -> str:
    """std::count_if(v.begin(), v.end(), test)
    -> if (test(v[i])) ++matches;"""
    if loop.call.name == "count_if":
        test = loop.apply(2, loop.element(0))
    else:
        test = f"{loop.element(0)} == {loop.variable('const auto', 'wanted', one_line(loop.arguments[2]))}"
    matches = loop.variable("long", "matches", "0")
    loop.body.append(f"if ({test}) ++{matches};")
    return matches


def _extreme_element(loop: Writing) -> str:
    """std::min_element(v.begin(), v.end())
    -> if (v[i] < least) least = v[i], at = i;"""
    is_least, type = loop.call.name == "min_element", loop.arguments[0].type.element.name
    element, first = loop.element(0), iterators.position(loop.arguments[0]).element("0")
    best = loop.variable(
        type, "least" if is_least else "greatest", f"{loop.count} > 0 ? {first} : static_cast<{type}>(0)"
    )
    operands = (element, best) if is_least else (best, element)
    test = loop.apply(2, *operands) if len(loop.arguments) == 3 else " < ".join(operands)
    at, loop.first = loop.variable("long", f"{best}_at", "0"), 1
    loop.body.append(f"if ({test}) {best} = {element}, {at} = {loop.index};")
    return f"({as_operand(loop.arguments[0])} + {at})"


# Each returns the expression that stands for the call's result.
RULES: dict[str, Callable[[Writing], str]] = {
    "for_each": _for_each,
    "for_each_n": _for_each,
    "transform": _transform,
    "fill": _fill,
    "fill_n": _fill,
    "copy": _copy,
    "copy_n": _copy,
    "memcpy": _block,
    "memset": _block,
    "accumulate": _accumulate,
    "reduce": _accumulate,
    "inner_product": _inner_product,
    "transform_reduce": _transform_reduce,
    "count": _count,
    "count_if": _count,
    "min_element": _extreme_element,
    "max_element": _extreme_element,
}
