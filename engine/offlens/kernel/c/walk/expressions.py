"""The values and places that expressions stand for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from offlens.kernel.c import libclang
from offlens.kernel.c.places import Cell, Element, Location, Pointer, Target
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import cells
from offlens.kernel.c.walk.memory import Memory, at, kind_of
from offlens.kernel.c.walk.state import LONGEST_TEXT, Result, chosen, merged
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import FALSE, ONE, OPPOSITE, TRUE, ZERO, Value

_FORBIDDEN = {
    "CXX_NEW_EXPR": "The loop allocates memory, which a kernel cannot. Allocate it before the loop.",
    "CXX_DELETE_EXPR": "The loop frees memory, which a kernel cannot. Free it after the loop.",
    "CXX_THROW_EXPR": "The loop may throw an exception, which a kernel cannot. Set a flag, and throw after the loop.",
    "CXX_DYNAMIC_CAST_EXPR": "A kernel cannot use `dynamic_cast`.",
    "CXX_TYPEID_EXPR": "A kernel cannot use `typeid`.",
}
_NULLS = ("CXX_NULL_PTR_LITERAL_EXPR", "GNU_NULL_EXPR")


class Expressions(Memory, ABC):
    @abstractmethod
    def call(self, node: Node) -> Result: ...

    @abstractmethod
    def statement(self, node: Node) -> None: ...

    def value(self, node: Node) -> Value:
        """Of a pointer, whether it is not null."""
        found = self.load(self.evaluate(node), node)
        if isinstance(found, Pointer):
            return self._is_set(found, node)
        is_flag = node.type.kind == "BOOL" and found.operator == "name"  # `!= 0` would be split into two ranges
        return values.binary(">", found, ZERO) if is_flag else found

    def pointer(self, node: Node) -> Pointer:
        found = self.load(self.evaluate(node), node)
        if isinstance(found, Value) and found != ZERO:
            raise node.refusal("It is not known where this pointer leads. Index a named array instead.")
        return found if isinstance(found, Pointer) else Pointer()

    def location(self, node: Node) -> Location:
        found = self.evaluate(node)
        return found if isinstance(found, Location) else self.temporary(node, found)

    def evaluate(self, node: Node) -> Result:
        kind, type = node.kind, node.type
        if kind in _FORBIDDEN:
            raise node.refusal(_FORBIDDEN[kind])
        if type.kind in ("LONGDOUBLE", "FLOAT128", "INT128", "UINT128", "COMPLEX"):
            raise node.refusal(f"GPUs have no `{type.name}`.")
        self.trace.has_double |= type.kind == "DOUBLE"
        if type.is_number and node.starts_in_macro and (constant := self._macro_constant(node)):
            return constant
        if kind in _NULLS:
            return Pointer()
        if kind in ("INTEGER_LITERAL", "CHARACTER_LITERAL", "CXX_BOOL_LITERAL_EXPR", "FLOATING_LITERAL"):
            return self._literal(node)
        if kind in ("UNEXPOSED_EXPR", "PAREN_EXPR") or kind.endswith("CAST_EXPR"):
            return self._converted(node)
        handlers: dict[str, Callable[[Node], Result]] = {
            "DECL_REF_EXPR": self._variable,
            "MEMBER_REF_EXPR": self._member,
            "CXX_THIS_EXPR": self.this,
            "ARRAY_SUBSCRIPT_EXPR": self._subscript,
            "UNARY_OPERATOR": self._unary,
            "BINARY_OPERATOR": self._binary,
            "COMPOUND_ASSIGNMENT_OPERATOR": self._compound,
            "CONDITIONAL_OPERATOR": self._conditional,
            "CALL_EXPR": self.call,
            "CXX_UNARY_EXPR": self._size,
            "INIT_LIST_EXPR": self._aggregate,
            "COMPOUND_LITERAL_EXPR": self._aggregate,
            "StmtExpr": self._statements,
            "LAMBDA_EXPR": self.unknown,
        }
        if kind not in handlers:
            raise node.refusal(f"offlens cannot follow `{node.text[:40]}` into a kernel.")
        return handlers[kind](node)

    def _macro_constant(self, node: Node) -> Value | None:
        """By its name, since the next build may give it another value."""
        macro = node.unit.macro_spelling(node)
        if macro is None or node.unit is not self.site.unit or not node.type.is_integer:
            return None
        is_whole = node.kind == "PAREN_EXPR" and _is_enclosed(macro.tokens)
        if not is_whole and (node.kind != "INTEGER_LITERAL" or len(macro.tokens) != 1):
            return None
        constant = libclang.constant(node.cursor)
        if not isinstance(constant, int) or len(node.unit.macros[macro.name]) > 1:
            return None
        self.trace.portable.add(macro.name)
        return values.name(macro.name, kind_of(node.type), constant)

    def _literal(self, node: Node) -> Value:
        constant = libclang.constant(node.cursor)
        if isinstance(constant, int):
            return values.number(constant)
        return values.name(f"{constant!r}{'f' * (node.type.kind == 'FLOAT')}", "float")

    def _size(self, node: Node) -> Value:
        named = (each.target for each in node.walk() if each.kind == "DECL_REF_EXPR" and each.target)
        constant, operand = libclang.constant(node.cursor), node.parts[0].type if node.parts else node.type
        is_outer = any(each and each.key not in self.bound for each in named)
        if not isinstance(constant, int) or (is_outer and not operand.is_small_value):
            raise node.refusal("`sizeof` would measure the device's stand-in. Work the size out before the loop.")
        return values.number(constant)

    def _statements(self, node: Node) -> Value:
        self.statement(node.parts[0])
        return self.unknown(node)

    def _aggregate(self, node: Node) -> Result:
        found = [self.load(self.evaluate(part), part) for part in node.parts if part.cursor.kind.is_expression()]
        if node.type.is_number or node.type.sort == "pointer":
            return found[0] if found else ZERO
        if any(isinstance(each, Pointer) and each.targets for each in found):
            raise node.refusal("A pointer is stored in an array or a struct. Store an index instead.")
        return self.unknown(node)

    def _converted(self, node: Node) -> Result:
        parts = [part for part in node.parts if part.cursor.kind.is_expression()]
        if len(parts) != 1 and not node.kind.endswith("CAST_EXPR"):  # a default argument, or a designator
            constant = None if parts else libclang.constant(node.cursor)
            return values.number(constant) if isinstance(constant, int) else self._listed(node, parts)
        inner, target = parts[-1], node.type
        found, source = self.evaluate(inner), inner.type
        if target.sort == "void":
            return self.load(found, inner) if source.is_number else found
        if source.name == target.name or source.sort == target.sort == "array":  # a parameter keeps its array type
            return found
        if source.sort in ("record", "container") and not target.is_number:
            return found
        if target.sort in ("pointer", "array"):
            return self._retyped(self.load(found, inner), source, node)
        loaded = self.load(found, inner)
        if isinstance(loaded, Pointer):
            if target.kind != "BOOL":
                raise node.refusal("An address is used as a number, and would be another on the device.")
            return self._is_set(loaded, node)
        return self.convert(loaded, source, target, explicit=node.kind != "UNEXPOSED_EXPR")

    def _listed(self, node: Node, parts: list[Node]) -> Value:
        for part in parts:
            self.value(part)
        return self.unknown(node)

    def _retyped(self, found: Value | Pointer, source: Type, node: Node) -> Pointer:
        if found in (ZERO, Pointer()):
            return Pointer()
        if isinstance(found, Value) or source.sort not in ("pointer", "array"):
            raise node.refusal("A number is used as an address, which would be the host's.")
        before, after = source.element, node.type.element
        is_same = before.scalar.name == after.scalar.name and before.sort == after.sort
        if not is_same and not (before.sort == after.sort == "record" and not before.is_plain):
            raise node.refusal(f"A pointer to `{before.name}` is cast to `{after.name}`. Cast it before the loop.")
        return found

    def convert(self, value: Value, source: Type, target: Type, explicit: bool = False) -> Value:
        if target.kind == "BOOL":
            return values.truth(value)
        kind = kind_of(target)
        if not target.is_number or (
            value.operator == "number" and kind != "float" and 0 <= (value.constant or 0) < 128
        ):
            return value
        if (source.sort, source.size_bytes) == (target.sort, target.size_bytes):
            return value
        narrows = target.size_bytes < min(4, source.size_bytes + 1) or (explicit and kind == "unsigned" != source.sort)
        narrows &= target.size_bytes <= source.size_bytes
        keeps = source.is_integer and target.is_integer and not narrows
        if keeps and source.size_bytes < 4 and kind == "int":
            return value
        return values.cast("int" if target.kind == "ENUM" else target.name, value, kind, keeps)

    def _is_set(self, pointer: Pointer, node: Node) -> Value:
        tests = []
        for target in pointer.targets:
            place = target.place
            if isinstance(place, Cell) and place.outer and place.name == "*":
                raise node.refusal(f"`{place.lineage[-2].label}` may be null. Test it before the loop.")
            array = place.array if isinstance(place, Element) else None
            is_given = array and array.outer and array.is_pointer
            test = values.truth(self.named(array.operand, array, "other")) if array and is_given else TRUE
            tests.append(values.both(target.condition, test))
        return values.either(*tests)

    def _variable(self, node: Node) -> Result:
        declaration = node.target
        if not node.name and node.parts and isinstance(constant := libclang.constant(node.cursor), int):
            if len(self.frames) > 1 or not node.text.isidentifier():  # a template's parameter
                return values.number(constant)
            self.trace.portable.add(node.text)
            return values.name(node.text, kind_of(node.type), constant)
        if declaration is None or declaration.kind in FUNCTIONS:
            raise node.refusal(f"`{node.name}` is used as a function pointer, which a kernel cannot call.")
        if declaration.key in self.bound:
            return self.bound[declaration.key]
        if declaration.kind in ("ENUM_CONSTANT_DECL", "TEMPLATE_NON_TYPE_PARAMETER") or self._is_constant(declaration):
            return self._constant(node, declaration)
        if declaration.kind not in ("VAR_DECL", "PARM_DECL") or declaration.cursor.tls_kind.name != "NONE":
            raise node.refusal(f"A kernel cannot capture `{node.name}`. Copy it to a plain variable before the loop.")
        self.mention(node, declaration.name)
        return at(cells.variable(declaration, True, self.site.function))

    def _is_constant(self, declaration: Node) -> bool:
        is_const = declaration.kind == "VAR_DECL" and declaration.type.is_const and not declaration.type.is_reference
        is_const &= self.site.cxx and declaration.type.is_number
        return is_const and declaration.initialiser is not None and libclang.constant(declaration.cursor) is not None

    def _constant(self, node: Node, declaration: Node) -> Value:
        constant, kind = libclang.constant(node.cursor), kind_of(node.type)
        is_inner = declaration.kind == "TEMPLATE_NON_TYPE_PARAMETER" or not (
            declaration.is_global or declaration.kind == "ENUM_CONSTANT_DECL"
        )
        is_inner |= any(scope.kind.name in FUNCTIONS for scope in declaration.scopes)
        is_foreign = len(self.frames) > 1 and (is_inner or node.unit is not self.site.unit)
        if is_foreign or (len(self.frames) > 1 and declaration.name in self.site.function.variables):
            return values.number(constant) if isinstance(constant, int) else self.unknown(node)
        is_plain = is_inner or not self.site.cxx or (len(self.frames) == 1 and node.text == node.name)
        text = declaration.name if is_plain else declaration.qualified_name
        self.trace.portable.add(text)
        self.learnt.names.add(text)
        return values.name(text, kind, constant if isinstance(constant, int) else None)

    def mention(self, node: Node, name: str) -> None:
        """Of something outside the loop. Each function on the way here must then be inside the kernel."""
        if not self.in_head:
            self.trace.mentions.append((node, name))
            for callee in (frame.callee for frame in self.frames if frame.callee):
                callee.copied = callee.needs_outside = True

    def this(self, node: Node) -> Pointer:
        given = next((frame.this for frame in reversed(self.frames) if frame.this), None)
        if given:
            return given
        function = self.site.function
        own = Cell(("this",), "this", "this", Type(function.scopes[0].type), function, True)
        return Pointer((Target(Cell(("this", "*"), "*", "*this", own.type, function, True, own)),))

    def owner(self, node: Node) -> Location:
        """Of the member that a node names."""
        parts = [part for part in node.parts if part.cursor.kind.is_expression()]
        if parts and parts[0].type.sort not in ("pointer", "array"):
            return self.location(parts[0])
        found = Location((self.pointer(parts[0]) if parts else self.this(node)).targets)
        place = found.targets[0].place if found.targets else None
        if isinstance(place, Cell) and place.key == ("this", "*"):
            if parts and parts[0].bare.kind != "CXX_THIS_EXPR":
                raise node.refusal("`this` is passed on. Pass the members that are needed instead.")
            self.mention(node, node.name)
        return found

    def _member(self, node: Node) -> Result:
        field = node.target
        if field is None or field.kind != "FIELD_DECL":
            return self._variable(node)
        if field.cursor.is_bitfield() or not field.name:
            raise node.refusal("Bit-fields and unnamed members are not ported. Use plain members.")
        targets = []
        for target in self.owner(node).targets:
            place = target.place
            if isinstance(place, Cell):
                if place.outer and place.type.declaration.kind.name == "UNION_DECL":
                    raise node.refusal(f"`{place.label}` is a union. Copy the member to a variable before the loop.")
                place = cells.member(place, field, self.site.function)
            else:
                place = replace(place, steps=(*place.steps, field.name))
            targets.append(Target(place, target.condition))
        return Location(tuple(targets))

    def _subscript(self, node: Node) -> Location:
        base, offset = sorted(node.parts, key=lambda part: part.type.is_number)
        return Location(self.moved(self.pointer(base), "+", self.value(offset), node).targets)

    def _unary(self, node: Node) -> Result:
        operator, operand = node.operator, node.parts[0]
        if operator == "*":
            return Location(self.pointer(operand).targets)
        if operator == "&":
            location = self.location(operand)
            self.note_mutable(location, operand.type)
            if operand.type.sort == "array" and any(isinstance(t.place, Cell) for t in location.targets):
                raise node.refusal("The address of a whole array is taken. Use that of its first element.")
            return Pointer(location.targets)
        if operator.strip("x") in ("++", "--"):
            location = self.location(operand)
            before = self.load(location, operand)
            self.store(location, after := self.arithmetic(operator.strip("x")[0], before, ONE, node), operand)
            return before if operator[0] == "x" else after
        if operator in ("+", "__extension__"):
            return self.evaluate(operand)
        value = self.value(operand)
        return values.negation(values.truth(value)) if operator == "!" else values.prefix(operator, value, value.kind)

    def note_mutable(self, location: Location, type: Type) -> None:
        if not type.is_const:
            self.trace.mutable.update(t.place for t in location.targets if isinstance(t.place, Cell) and t.place.outer)

    def _binary(self, node: Node) -> Result:
        operator, (left, right) = node.operator, node.parts
        if operator == "=":
            value = self.load(self.evaluate(right), right)
            self.store(self.location(left), value, left)
            return value
        if operator == ",":
            self.evaluate(left)
            return self.evaluate(right)
        if operator in ("&&", "||"):
            first = values.truth(self.value(left))
            goes_on = first if operator == "&&" else values.negation(first)
            second, _ = self.branch(node, goes_on, lambda: values.truth(self.value(right)), lambda: ZERO)
            assert isinstance(second, Value)
            return values.both(first, second) if operator == "&&" else values.either(first, second)
        return self.arithmetic(
            operator, self.load(self.evaluate(left), left), self.load(self.evaluate(right), right), node
        )

    def _compound(self, node: Node) -> Result:
        left, right = node.parts
        operand, location = self.value(right), self.location(left)
        value = self.arithmetic(node.operator[:-1], self.load(location, left), operand, node)
        if isinstance(value, Value) and (operand.kind == "float" or left.type.size_bytes < 4):
            value = self.unknown(node)
        self.store(location, value, left)
        return value

    def arithmetic(self, operator: str, left: Value | Pointer, right: Value | Pointer, node: Node) -> Value | Pointer:
        if isinstance(left, Value) and isinstance(right, Value):
            if operator not in values.BINDING:
                raise node.refusal(f"offlens cannot follow `{operator}` into a kernel.")
            value = values.binary(operator, left, right, kind_of(node.type))
            rounds = value.kind == "float" and value.varies  # a device may round otherwise than the host
            return self.unknown(node) if rounds or len(value.text) > LONGEST_TEXT else value
        if operator in ("+", "-") and (isinstance(left, Value) or isinstance(right, Value)):
            pointer, offset = (right, left) if isinstance(left, Value) else (left, right)
            assert isinstance(pointer, Pointer) and isinstance(offset, Value)
            return self.moved(pointer, operator, offset, node)
        pointers = [each for each in (left, right) if isinstance(each, Pointer) and each.targets]
        if len(pointers) < 2:
            is_set = self._is_set(pointers[0], node) if pointers else FALSE
            return is_set if operator == "!=" else values.negation(is_set)
        one, other = (each.targets[0].place if len(each.targets) == 1 else None for each in pointers)
        if isinstance(one, Element) and isinstance(other, Element) and one.at(ZERO) == other.at(ZERO):
            return values.binary(operator, one.subscripts[-1], other.subscripts[-1])
        if (
            operator in OPPOSITE
            and isinstance(one, Element)
            and isinstance(other, Element)
            and one.array == other.array
        ):
            return self.unknown(node)
        raise node.refusal("Pointers into different arrays are compared, and lie elsewhere on the device.")

    def _conditional(self, node: Node) -> Result:
        condition, then, otherwise = node.parts
        test = values.truth(self.value(condition))
        first, second = self.branch(node, test, lambda: self.evaluate(then), lambda: self.evaluate(otherwise))
        if type(first) is not type(second):
            first, second = self.branch(
                node, test, lambda: self.load(first, then), lambda: self.load(second, otherwise), "loaded"
            )
        return chosen(test, first, second, self.unknown(node))

    def branch(
        self, node: Node, test: Value, then: Callable[[], Result], otherwise: Callable[[], Result], purpose: str = ""
    ) -> tuple[Result, Result]:
        before, departures = self.state, self.departures
        self.state = before.under(test)
        first, after_first = then(), self.state
        self.state = before.under(values.negation(test))
        second = otherwise()
        label = self.label(node, f"merge {purpose}")
        self.state = merged([after_first, self.state], before.context, label, departures == self.departures)
        return first, second


def _is_enclosed(tokens: tuple[str, ...]) -> bool:
    depth = 0
    for number, token in enumerate(tokens, 1):
        depth += (token == "(") - (token == ")")
        if not depth:
            return number == len(tokens) > 1
    return False
