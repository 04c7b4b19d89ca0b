"""Designators as Places, and integer expressions and conditions as Values. All else becomes an unknown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.host_names import HostNames
from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, is_data, rank_of, symbols_of
from offlens.kernel.fortran.places import Datum, Frame, Place, Span, Step, Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.spelling import in_fortran
from offlens.kernel.fortran.symbols import Bounds, Scope, Symbol, Type
from offlens.kernel.fortran.tree import Designator, Expression, Operation, Part, Sort, Triplet, by_keyword
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ONE, Value

_RELATIONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "==", "/=": "!="}


class Expressions:
    def __init__(self, scope: Scope, reader: Reader) -> None:
        """`scope` is the one that the kernel stands in."""
        self._host, self._assigned = Frame(reader.scope(scope.owner)), reader.assigned(scope.owner)
        self._labels, self.names = count(), HostNames(scope, reader)
        self._data: dict[tuple[tuple[Symbol, ...], str], Datum] = {}
        self.changing: set[Datum] = set()  # what the kernel writes
        self.held: dict[Datum, Value] = {}  # by changing variables, where that is known

    def unknown(self) -> Value:
        return values.unknown(next(self._labels))

    def index(self, name: str) -> Value:
        """Returns a new one."""
        return values.index(f"{name}@{next(self._labels)}", "int")

    def inner(self, symbol: Symbol) -> Place:
        """Returns new storage, as for a callee's variable."""
        datum = Datum(tree.named(symbol.name), (symbol,), is_inner=True)
        return Place(datum, tuple(Span(self.unknown(), self.unknown(), self.unknown()) for _ in symbol.shape))

    def place(self, designator: Designator, frame: Frame) -> Place | None:
        """Returns None for an object with allocatable or pointer components, which no clause can name as a whole."""
        symbols = symbols_of(designator, frame.scope)
        if symbols[0] in frame.bound:
            place, start = frame.bound[symbols[0]], 0
        else:
            start = next((position for position, symbol in enumerate(symbols) if symbol.type.is_flat), -1)
            if start < 0:
                return None
            place = self.whole(self.datum(designator, symbols[: start + 1], frame))
        place = self._subscripted(place, designator.parts[start], frame)
        for part, symbol in zip(designator.parts[start + 1 :], symbols[start + 1 :], strict=True):
            place = self._component(place, part, symbol, frame)
        return place

    def whole(self, datum: Datum) -> Place:
        return Place(datum, self._spans(datum.symbol, str(datum)))

    def datum(self, designator: Designator, symbols: Sequence[Symbol], frame: Frame) -> Datum:
        """Returns what the first parts of a designator are to the host: one for each of the symbols."""
        *leading, last = designator.parts[: len(symbols)]
        for part, symbol in zip(leading, symbols, strict=False):
            subscripts = [self.integer(subscript, frame) for subscript in part.arguments or ()]
            is_steady = not any(subscript.varies for subscript in subscripts)
            is_nameable = not subscripts or (not frame.callers and self._are_the_hosts(part, frame))
            if len(subscripts) != symbol.rank or not is_steady or not is_nameable:
                raise Unported(
                    f"`{part.name}` is an array of a type with allocatable or pointer components, and the kernel "
                    "would need more than one element of it. Port the loops that work on one element."
                )
        parts, is_constant = [*leading, Part(last.name)], "parameter" in symbols[0].attributes
        if whole := frame.objects.get(symbols[0]):
            parts, symbols = [*whole.designator.parts, *parts[1:]], [*whole.symbols, *symbols[1:]]
        elif frame.callers and not is_constant:
            name, symbol = self.names.of(symbols[0], frame.scope.owner)
            parts[0], symbols = replace(parts[0], name=name), [symbol, *symbols[1:]]
        key = tuple(symbols), "%".join(str(part.arguments) for part in parts)
        return self._data.setdefault(key, Datum(Designator(tuple(parts)), tuple(symbols), is_constant))

    def deep_object(self, designator: Designator, frame: Frame) -> Datum:
        """Returns an object with allocatable components, of which only those can be mapped."""
        symbols = symbols_of(designator, frame.scope)
        inside = self.datum(Designator((*designator.parts, Part(""))), [*symbols, symbols[-1]], frame)
        return Datum(Designator(inside.designator.parts[:-1]), inside.symbols[:-1])

    def _are_the_hosts(self, part: Part, frame: Frame) -> bool:
        """Returns whether the subscripts mean the same ahead of the kernel."""
        symbols = list(map(frame.scope.symbol, tree.names(*(part.arguments or ()))))
        is_changing = any(datum.symbols[0] in symbols and not datum.is_component for datum in self.changing)
        return not is_changing and not any(symbol in frame.bound for symbol in symbols)

    def _spans(self, symbol: Symbol, spelled: str) -> tuple[Span, ...]:
        spans = []
        for dimension, bounds in enumerate(symbol.shape, 1):
            lower, upper = self.declared(symbol, bounds)
            lower = lower or values.name(f"lbound({spelled}, {dimension})")
            is_open = symbol.is_assumed_size and dimension == symbol.rank
            upper = upper or (self.unknown() if is_open else values.name(f"ubound({spelled}, {dimension})"))
            spans.append(Span(lower, upper, lower))
        return tuple(spans)

    def declared(self, symbol: Symbol, bounds: Bounds) -> tuple[Value | None, Value | None]:
        """Returns each bound if it is a constant, or is in variables that stay as they were on entry."""
        is_deferred = symbol.is_indirect or symbol.selector
        lower = None if is_deferred else self._bound(symbol, bounds.lower or tree.ONE)
        return lower, self._bound(symbol, bounds.upper) if bounds.upper else None

    def _bound(self, symbol: Symbol, bound: Expression) -> Value | None:
        scope = self._host.scope
        if (number := constant(bound, scope.scope_of(symbol.home) if symbol.home else scope)) is not None:
            return values.number(number) if symbol.home or not tree.names(bound) else None
        if symbol.home is not scope.owner or any(name in self._assigned for name in tree.names(bound)):
            return None
        value = self.integer(bound, self._host)
        return None if value.varies else value

    def _component(self, place: Place, part: Part, symbol: Symbol, frame: Frame) -> Place:
        if place.is_reshaped or "parent" in symbol.attributes:
            return place
        spans = []
        for bounds in symbol.shape:
            lower, upper = (end or self.unknown() for end in self.declared(symbol, bounds))
            spans.append(Span(lower, upper, lower))
        own = self._subscripted(Place(place.datum, tuple(spans)), part, frame)
        return replace(place, steps=(*place.steps, part.name, *own.steps))

    def components(self, place: Place, type: Type) -> Iterator[Place]:
        """Yields the place, or each part of it that is of no derived type."""
        if type.definition is None or place.is_reshaped:
            yield place
            return
        for name, symbol in type.definition.components.items():
            if "parent" not in symbol.attributes:
                yield from self.components(self._component(place, Part(name), symbol, self._host), symbol.type)

    def _subscripted(self, place: Place, part: Part, frame: Frame) -> Place:
        if part.arguments is None or place.is_reshaped:
            return place
        if len(part.arguments) != len(place.spans):
            raise Unported(f"`{part}` does not have as many subscripts as its declaration that offlens sees.")
        subscripts = iter(part.arguments)
        steps = (self._step(step, next(subscripts), frame) if isinstance(step, Span) else step for step in place.steps)
        return replace(place, steps=tuple(steps))

    def _step(self, span: Span, subscript: Expression, frame: Frame) -> Step:
        def position(expression: Expression) -> Value:
            own = self.integer(expression, frame)
            return own if span.first == span.lower else values.binary("+", own, _difference(span.first, span.lower))

        if not span.is_dense or (not isinstance(subscript, Triplet) and rank_of(subscript, frame.scope)):
            return replace(span, is_dense=False) if rank_of(subscript, frame.scope) else self.unknown()
        if not isinstance(subscript, Triplet):
            return position(subscript)
        stride = constant(subscript.stride or tree.ONE, frame.scope)
        if stride is None or stride < 0:
            return replace(span, is_dense=False)
        first = position(subscript.lower) if subscript.lower else span.first
        return Span(first, position(subscript.upper) if subscript.upper else span.last, ONE, is_dense=stride == 1)

    def condition(self, expression: Expression, frame: Frame) -> Value:
        match expression:
            case Operation("(", (inner,)):
                return self.condition(inner, frame)
            case Operation(".not.", (inner,)):
                return values.negation(self.condition(inner, frame))
            case Operation(".and." | ".or." as operator, operands):
                join = values.both if operator == ".and." else values.either
                return join(*(self.condition(operand, frame) for operand in operands))
            case Operation(operator, operands) if operator in _RELATIONS:
                if sides := self._integers(operands, frame):
                    return values.binary(_RELATIONS[operator], sides[0], sides[1])
        return self.unknown()

    def integer(self, expression: Expression, frame: Frame) -> Value:
        return self._integer(expression, frame) or self.unknown()

    def _integer(self, expression: Expression, frame: Frame) -> Value | None:
        """Returns None unless it is surely one integer."""
        if (number := constant(expression, frame.scope)) is not None:
            return values.number(number)
        match expression:
            case Designator() if is_data(expression, frame.scope):
                return self._variable(expression, frame)
            case Designator():
                return frame.results.get(expression) or self._intrinsic(expression, frame)
            case Operation("(" | "+", (inner,)):
                return self._integer(inner, frame)
            case Operation("+" | "-" | "*" | "/" as operator, operands) if found := self._integers(operands, frame):
                return values.binary(operator, found[0], found[1]) if found[1:] else values.prefix("-", found[0])
        return None

    def _integers(self, expressions: Sequence[Expression], frame: Frame) -> tuple[Value, ...]:
        """Returns all of them, or none."""
        found = tuple(filter(None, (self._integer(expression, frame) for expression in expressions)))
        return found if len(found) == len(expressions) else ()

    def _variable(self, designator: Designator, frame: Frame) -> Value | None:
        if symbols_of(designator, frame.scope)[-1].type.sort is not Sort.INTEGER or rank_of(designator, frame.scope):
            return None
        place = self.place(designator, frame)
        assert place
        if place.datum in self.held:
            return self.held[place.datum]
        if place.datum in self.changing or place.datum.is_inner or place.spans:
            return self.unknown()
        subscripts = tuple(step for step in place.steps if isinstance(step, Value))
        text = _spelled(place)
        return values.derived(text, "load", subscripts, "int", "atom") if subscripts else values.name(text)

    def _intrinsic(self, reference: Designator, frame: Frame) -> Value | None:
        function = intrinsic_of(reference, frame.scope)
        if function in ("size", "lbound", "ubound"):
            return self._inquiry(function, reference, frame)
        arguments = self._integers(arguments_of(reference), frame) if function in ("mod", "min", "max") else ()
        if not arguments:
            return None
        if function == "mod":
            return values.binary("%", arguments[0], arguments[-1])
        wins = "<" if function == "min" else ">"
        return reduce(lambda one, other: values.choice(values.binary(wins, one, other), one, other), arguments)

    def _inquiry(self, function: str, reference: Designator, frame: Frame) -> Value | None:
        given = by_keyword(arguments_of(reference), ("array", "dim"))
        array = given.get("array")
        place = self.place(array, frame) if isinstance(array, Designator) and is_data(array, frame.scope) else None
        if place is None or place.is_reshaped or not all(span.is_dense for span in place.spans):
            return None
        spans, dimension = place.spans, constant(given.get("dim"), frame.scope)
        if "dim" not in given and function == "size":
            return reduce(lambda one, other: values.binary("*", one, other), map(extent, spans), ONE)
        if dimension is None or not 0 < dimension <= len(spans):
            return None
        span = spans[dimension - 1]
        last = span.last if span.first == span.lower else _difference(span.last, _difference(span.first, span.lower))
        return {"size": extent(span), "lbound": span.lower, "ubound": last}[function]


def extent(span: Span) -> Value:
    return values.binary("+", _difference(span.last, span.first), ONE)


def _difference(left: Value, right: Value) -> Value:
    return values.binary("-", left, right)


def _spelled(place: Place) -> str:
    """Returns such as `points(i)%x`, for a place without spans."""
    text = str(place.datum)
    for previous, step in zip(("", *place.steps), place.steps, strict=False):
        if isinstance(step, Value):
            spelled = in_fortran(step)
            text = f"{text[:-1]}, {spelled})" if isinstance(previous, Value) else f"{text}({spelled})"
        else:
            text += f"%{step}"
    return text
