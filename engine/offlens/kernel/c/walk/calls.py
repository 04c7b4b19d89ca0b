"""Calls: of the user's functions, which are followed, and of the libraries', which are known by name."""

from __future__ import annotations

from dataclasses import replace

from offlens.kernel.c import libclang, library
from offlens.kernel.c.places import Cell, Element, Location, Pointer
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import cells
from offlens.kernel.c.walk.expressions import Expressions
from offlens.kernel.c.walk.memory import at, kind_of
from offlens.kernel.c.walk.state import Frame, Result, chosen, merged
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ONE, TRUE, ZERO, Value

_COMPUTED_WITH = ("complex", "pair")


class Calls(Expressions):
    def declare(self, declaration: Node, given: Result | None, node: Node) -> None:
        """Binds a variable or a parameter. `node` is what it is initialised with."""
        type = declaration.type
        if isinstance(given, Location) and (type.is_reference or type.library_name == "span"):
            self.note_mutable(given, type)
            self.bound[declaration.key] = given
            return
        cell = cells.variable(declaration, False, self.site.function)
        if type.has_variable_size and not cell.is_pointer:
            raise declaration.refusal(f"The size of `{cell.name}` is not constant, so a work-item cannot hold it.")
        if not type.is_plain and not cell.is_pointer and "(lambda at" not in type.name:
            why = "allocates memory, which a kernel cannot" if type.library_name else "is not plain data"
            raise declaration.refusal(f"`{cell.name}` is a `{type.written.spelling}`, which {why}.")
        value = None if given is None else self.load(given, node)
        self.bound[declaration.key] = at(cell)
        self.state.held.pop(cell, None)
        if value is not None:
            self.state.held[cell] = Pointer() if cell.is_pointer and value == ZERO else value

    def call(self, node: Node) -> Result:
        function, arguments = node.target, [Node(each, node.unit, node) for each in node.cursor.get_arguments()]
        if function is None and len(node.parts) <= 1:  # an elided copy, or `T()`
            return self.evaluate(node.parts[0]) if node.parts else ZERO
        if function is None or function.kind not in FUNCTIONS:
            raise node.refusal("A function is called through a pointer, which a kernel cannot do.")
        if libclang.is_virtual_call(node.cursor):
            raise node.refusal(f"`{function.name}` is virtual, and a kernel cannot make such a call.")
        owner = self._object(node, function, arguments)
        is_copy = function.kind == "CONSTRUCTOR" or function.name == "operator="
        if is_copy and (function.cursor.is_default_method() or function.is_system):
            return self._copied(node, owner, arguments)
        if function.is_system:
            return self._library(node, function, owner, arguments)
        return self._follow(node, function, owner, arguments)

    def _object(self, node: Node, function: Node, arguments: list[Node]) -> Location | None:
        """That a member function is called on. An operator's is taken from the arguments."""
        if function.kind not in ("CXX_METHOD", "CONVERSION_FUNCTION") or function.cursor.is_static_method():
            return None
        if len(arguments) > len(function.parameters):
            return self.location(arguments.pop(0))
        return self.owner(node.parts[0].bare)

    def _copied(self, node: Node, owner: Location | None, arguments: list[Node]) -> Result:
        type = node.type
        if type.library_name == "span" and len(arguments) == 1 and arguments[0].type.sort == "container":
            return self.location(arguments[0])
        if not type.is_plain and type.sort != "pointer" and "(lambda at" not in type.name:
            why = "allocates memory, which a kernel cannot" if type.library_name else "is not plain data"
            raise node.refusal(f"A `{type.written.spelling}` is made or copied here, which {why}.")
        self.trace.library |= {type.library_name} & set(_COMPUTED_WITH)
        loaded = [self.load(self.evaluate(each), each) for each in arguments]
        value = loaded[0] if loaded and type.sort == "pointer" else self.unknown(node)
        if owner:
            self.store(owner, value, node)
        return value

    def _library(self, node: Node, function: Node, owner: Location | None, arguments: list[Node]) -> Result:
        name = function.name
        holder = Type(function.scopes[0].type) if owner else arguments[0].type if arguments else None
        if holder and holder.sort == "container" and (owner or name in (*library.LENGTHS, "begin", "end", "data")):
            return self._container(node, name, owner or self.location(arguments.pop(0)), holder, arguments)
        if holder and holder.sort == "pointer" and holder.library_name:
            return self._iterator(node, name.removeprefix("operator"), owner, arguments)
        if name in library.ASSERTIONS:
            return self.unknown(node)
        if name in library.ENDINGS:
            return self._ending(node, arguments)
        if name in ("min", "max", "clamp") and 2 <= len(arguments) <= 2 + (name == "clamp"):
            first, *others = map(self.value, arguments)
            for other, order in zip(others, {"min": "<", "max": ">", "clamp": "><"}[name], strict=True):
                first = values.choice(values.binary(order, other, first), other, first)
            return first
        if name in ("move", "forward") and len(arguments) == 1:
            return self.evaluate(arguments[0])
        if name == "swap" and len(arguments) == 2:
            places = [(self.location(each), each) for each in arguments]
            for value, place in zip([self.load(*each) for each in places], places[::-1], strict=True):
                self.store(place[0], value, place[1])
            return self.unknown(node)
        if {node.type.library_name, *(each.type.library_name for each in arguments), holder and holder.library_name} & {
            "complex"
        } and not name.endswith(("<<", ">>")):
            return self._complex(node, name, owner, arguments)
        is_limit = not arguments and any(scope.spelling == "numeric_limits" for scope in function.scopes)
        if owner or not (library.is_math(name) or is_limit):
            raise node.refusal(library.objection(name))
        return self._math(node, name, arguments)

    def _complex(self, node: Node, name: str, owner: Location | None, arguments: list[Node]) -> Value:
        self.trace.library.add("complex")
        self._listed(node, arguments)
        if owner:
            self.load(owner, node)
            if arguments:
                self.store(owner, self.unknown(node), node)
        return self.unknown(node)

    def _math(self, node: Node, name: str, arguments: list[Node]) -> Value:
        given = tuple(map(self.value, arguments))
        if name == "__builtin_expect":
            return given[0]
        if not self.site.cxx and any(each.bare.type.name != each.type.name for each in arguments):
            if name == "abs":
                raise node.refusal("`abs` is given what is not an `int`, and means something else in C++.")
            if any(each.bare.type.kind == "FLOAT" for each in arguments) and not name.startswith("__"):
                self.trace.widened[name] = len(arguments)
        if name in ("abs", "labs", "llabs") and node.type.is_integer:
            return values.choice(values.binary("<", given[0], ZERO), values.prefix("-", given[0]), given[0])
        if any(each.varies for each in given) or not given:
            return self.unknown(node)
        in_std = node.target is not None and bool(node.target.scopes) and node.target.qualified_name.startswith("std::")
        return values.call(f"std::{name}" if in_std else name, given, kind_of(node.type))

    def _ending(self, node: Node, arguments: list[Node]) -> Value:
        """The work-item raises a flag, and the host makes the call."""
        is_statement = node.parent is not None and node.parent.kind.endswith("_STMT") and not node.starts_in_macro
        mentions = len(self.trace.mentions)
        is_fixed = all(self.value(each).constant is not None for each in arguments)
        if len(self.frames) > 1 or not is_statement or not is_fixed or mentions != len(self.trace.mentions):
            raise node.refusal(f"A kernel cannot call `{node.name}`. Set a flag, and end the program after the loop.")
        self.trace.exits.append(node)
        self.state = replace(self.state, dead=True)
        self.departures += 1
        return self.unknown(node)

    def _container(self, node: Node, name: str, owner: Location, type: Type, arguments: list[Node]) -> Result:
        if name not in ("operator[]", "data", "begin", "cbegin", "front", "back", "end", "cend", *library.LENGTHS):
            raise node.refusal(library.objection(name))
        first = self.first_element(owner, node)
        if name == "operator[]":
            return Location(self.moved(first, "+", self.value(arguments[0]), node).targets)
        self.trace.viewed.update(t.place for t in owner.targets if isinstance(t.place, Cell) and not self.in_head)
        if name in ("data", "begin", "cbegin", "front"):
            return Location(first.targets) if name == "front" else first
        length = self.length(owner, type, node)
        if name in library.LENGTHS:
            return values.binary("==", length, ZERO) if name == "empty" else length
        if name == "back":
            return Location(self.moved(first, "+", values.binary("-", length, ONE), node).targets)
        return self.moved(first, "+", length, node)

    def length(self, array: Location, type: Type, node: Node) -> Value:
        place = array.targets[0].place if len(array.targets) == 1 else None
        if isinstance(place, Cell) and place.outer:
            return self.named(place.length.text if place.length else "", place, "unsigned")
        if type.is_fixed_array:
            return values.number(type.size_bytes // type.element.size_bytes)
        return self.unknown(node, "length")

    def _iterator(self, node: Node, operator: str, owner: Location | None, arguments: list[Node]) -> Result:
        operands = [self.load(owner, node)] if owner else []
        operands += [self.load(self.evaluate(each), each) for each in arguments]
        first = operands[0]
        if isinstance(first, Pointer) and operator in ("*", "->", "[]"):
            offset = operands[1] if operator == "[]" and isinstance(operands[1], Value) else ZERO
            moved = self.moved(first, "+", offset, node)
            return moved if operator == "->" else Location(moved.targets)
        if owner and operator in ("++", "--", "+=", "-="):
            after = self.arithmetic(operator[0], first, operands[1] if operator[1] == "=" else ONE, node)
            self.store(owner, after, node)
            return first if arguments and operator[1] != "=" else after
        if len(operands) != 2 or operator not in values.BINDING:
            raise node.refusal(library.objection(node.name))
        return self.arithmetic(operator, first, operands[1], node)

    def _follow(self, node: Node, function: Node, owner: Location | None, arguments: list[Node]) -> Result:
        definition = self.sources.definition(function)
        if definition is None or definition.body is None:
            raise node.refusal(f"The source of `{function.name}` is not in the program, so no kernel can call it.")
        if any(frame.callee and frame.callee.definition.key == definition.key for frame in self.frames):
            raise node.refusal(f"`{function.name}` is recursive, which a kernel cannot be. Make it a loop.")
        if definition.cursor.type.kind.name == "FUNCTIONPROTO" and definition.cursor.type.is_function_variadic():
            raise node.refusal(f"`{function.name}` takes any number of arguments, which a kernel's callee cannot.")
        callee = self._callee(node, function, definition, owner)
        given = [self.evaluate(each) for each in arguments]
        pairs = list(zip(definition.parameters, given, arguments, strict=False))
        loaded = [
            each if own.type.is_reference or own.type.library_name == "span" else self.load(each, argument)
            for own, each, argument in pairs
        ]
        for number, ((parameter, _, argument), each) in enumerate(zip(pairs, loaded, strict=True)):
            self.declare(parameter, each, argument)
            if not isinstance(each, Value) and any(self._is_stand_in(t.place, parameter.type) for t in each.targets):
                callee.loose.add(number)
        made = self.temporary(node, self.unknown(node)) if function.kind == "CONSTRUCTOR" else None
        if made and not node.type.is_plain:
            raise node.refusal(f"A `{node.type.name}` is made here, which is not plain data.")
        this = None if definition.is_lambda else made or owner
        result = self._enter(node, Frame(callee, Pointer(this.targets) if this else None), definition)
        callee.copied |= bool(callee.loose) or not self.site.cxx and self.copies_all
        if not self.in_head:
            self.trace.callees[definition.key] = self.trace.callees.pop(definition.key, callee)
            if callee.copied and not callee.owner and not owner:
                self.mention(node.parts[0].bare, function.name)
        return made or self._by_own_text(node, result)

    copies_all = False  # of a C program's functions, which a kernel in C++ cannot call

    def _callee(self, node: Node, function: Node, definition: Node, owner: Location | None) -> Callee:
        place = owner.targets[0].place if owner and owner.targets else None
        outer = place if isinstance(place, Cell) and place.outer else None
        fresh = Callee(definition, function, None)
        callee = fresh if self.in_head else self.trace.callees.get(definition.key, fresh)
        if outer and owner and definition.is_lambda and outer.type.fields:
            callee.closure, callee.copied = outer.declaration, True
        elif outer and self.is_mirrored(outer) and not definition.is_lambda:
            callee.owner, callee.copied = outer, True
            if not self.in_head:
                self.trace.methods.setdefault(outer, {})[definition.key] = callee
        elif outer and owner:
            self.trace.mutable.update(() if function.cursor.is_const_method() else (outer,))
            self.load(owner, node)
        return callee

    def _is_stand_in(self, place: Cell | Element, parameter: Type) -> bool:
        if isinstance(place, Cell):
            is_object = not parameter.is_number and not place.is_pointer and not place.type.is_number
            return (self.site.cxx or self.copies_all) and is_object and self.is_mirrored(place)
        is_rows = self.copies_all or (self.site.cxx and place.array.type.element.has_variable_size)
        return (
            place.array.outer
            and is_rows
            and parameter.sort in ("pointer", "array")
            and parameter.element.sort == "array"
        )

    def _enter(self, node: Node, frame: Frame, definition: Node) -> Result:
        before, path, update, departures = self.state, self.path, self.update, self.departures
        self.frames.append(frame)
        self.path, self.update = (*path, node.key), None
        try:
            for part in definition.parts:
                if part.cursor.kind.is_expression():  # initialises a member
                    self.load(self.evaluate(part), part)
                elif part.kind.endswith("_STMT"):
                    self.statement(part)
        finally:
            self.frames.pop()
            self.path, self.update = path, update
        self.departures = departures
        ends = [state for state, _ in frame.returns]
        self.state = merged([*ends, self.state], before.context, self.label(node, "merge"), True)
        result: Result | None = None
        for state, each in reversed([(state, each) for state, each in frame.returns if each and not state.dead]):
            condition = state.path(len(before.context)) if result else TRUE
            result = chosen(condition, each, result, self.unknown(node)) if result else each
        return result or self.unknown(node)

    def _by_own_text(self, node: Node, result: Result) -> Result:
        """A value that rests on private members can be had by the very call."""
        if not isinstance(result, Value) or result.known or result.varies or len(self.frames) > 1:
            return result
        named = (each.target for each in node.walk() if each.kind == "DECL_REF_EXPR" and each.target)
        if node.starts_in_macro or any(each and each.key in self.bound for each in named):
            return result
        return values.name(node.text, result.kind)
