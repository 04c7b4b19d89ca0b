"""Fortran's integer expressions and conditions as Values. Whatever else there is becomes an unknown."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from itertools import count

from offlens.kernel.fortran.symbols import Scope, Sort
from offlens.kernel.fortran.syntax import Node, items, kind, name_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import Value

_RELATIONS = {".LT.": "<", ".LE.": "<=", ".GT.": ">", ".GE.": ">=", ".EQ.": "==", ".NE.": "!=", "/=": "!="}


def parsed(text: str) -> Node | None:
    """Returns the tree of an expression, or None if the text is not one."""
    from fparser.two.Fortran2003 import Expr  # slow to load, and of no use to C
    from fparser.two.utils import FparserException

    try:
        return Expr(text)
    except FparserException:
        return None


class Expressions:
    def __init__(self, scope: Scope, changing: Collection[str] = ()) -> None:
        """`changing` are the variables and arrays that the loop writes."""
        self._scope, self._changing, self._labels = scope, changing, count()
        self.held: dict[str, Value] = {}  # by changing variables, where that is known

    def unknown(self) -> Value:
        return values.unknown(next(self._labels))

    def any_index(self) -> Value:
        """Returns a new index that no loop bounds."""
        return values.index(f":{next(self._labels)}", "int")

    def integer(self, node: Node) -> Value:
        return self._integer(node) or self.unknown()

    def condition(self, node: Node) -> Value:
        form, parts = kind(node), node.children
        if form == "Parenthesis":
            return self.condition(parts[1])
        if form == "And_Operand":
            return values.negation(self.condition(parts[1]))
        if form in ("Or_Operand", "Equiv_Operand"):
            join = values.both if form == "Or_Operand" else values.either  # an operand of `.or.` is a conjunction
            return join(self.condition(parts[0]), self.condition(parts[2]))
        if form == "Level_4_Expr" and (left := self._integer(parts[0])) and (right := self._integer(parts[2])):
            return values.binary(_RELATIONS.get(parts[1], parts[1]), left, right)
        return self.unknown()

    def _integer(self, node: Node) -> Value | None:
        """Returns None unless it is surely one integer."""
        if node is None:
            return None
        form, parts = kind(node), node.children
        if form == "Int_Literal_Constant":
            return values.number(int(parts[0]))
        if form == "Name":
            return self._variable(name_of(node))
        if form == "Part_Ref":
            return self._element(name_of(node), items(parts[1]))
        if form == "Parenthesis":
            return self._integer(parts[1])
        if form == "Level_2_Unary_Expr" and (operand := self._integer(parts[1])):
            return values.prefix("-", operand) if parts[0] == "-" else operand
        if form in ("Level_2_Expr", "Add_Operand", "Mult_Operand") and (operands := self._integers(parts[::2])):
            return _arithmetic(parts[1], *operands)
        if form == "Intrinsic_Function_Reference" and (arguments := self._integers(items(parts[1]))):
            return _intrinsic(name_of(parts[0]), arguments)
        return None

    def _integers(self, nodes: Collection[Node]) -> tuple[Value, ...]:
        """Returns all of them, or none."""
        found = tuple(filter(None, map(self._integer, nodes)))
        return found if len(found) == len(nodes) else ()

    def _variable(self, name: str) -> Value | None:
        symbol = self._scope.symbol(name)
        if name in self.held:
            return self.held[name]
        if symbol.type.sort is not Sort.INTEGER or symbol.rank:
            return None
        if symbol.constant is not None:
            return values.number(symbol.constant)
        return self.unknown() if name in self._changing else values.name(name)

    def _element(self, name: str, subscripts: Collection[Node]) -> Value | None:
        symbol, positions = self._scope.symbol(name), self._integers(subscripts)
        if symbol.type.sort is not Sort.INTEGER or not symbol.rank or not positions:
            return None
        if name in self._changing:
            return self.unknown()
        text = f"{name}({', '.join(position.text for position in positions)})"
        return values.derived(text, "load", positions, "int", "atom")


def _arithmetic(operator: str, left: Value, right: Value) -> Value | None:
    if left.constant is not None and right.constant is not None and left.constant >= 0:
        if operator == "/" and right.constant > 0:
            return values.number(left.constant // right.constant)
        if operator == "**" and 0 <= right.constant < 64:
            return values.number(left.constant**right.constant)
    return None if operator == "**" else values.binary(operator, left, right)


def _intrinsic(function: str, arguments: tuple[Value, ...]) -> Value | None:
    if function == "mod" and len(arguments) == 2:
        return values.binary("%", arguments[0], arguments[1])
    if function in ("min", "max"):
        wins = "<" if function == "min" else ">"
        return reduce(lambda one, other: values.choice(values.binary(wins, one, other), one, other), arguments)
    return None
