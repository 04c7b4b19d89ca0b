"""Rules for what has a name: variables, constants, members and `this`."""

from dataclasses import replace

from offlens.kernel.c import libclang
from offlens.kernel.c.places import Cell, Location, Pointer, Target
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import cells, memory, operands
from offlens.kernel.c.walk.state import Result
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ZERO, Value


def declaration(walker: Walker, node: Node) -> None:
    """double x = a[i];
    -> `x` is the work-item's own, and holds `a[i]`"""
    if node.is_global and not (node.type.is_const and node.type.is_plain):
        raise node.refusal(f"`{node.name}` is static, so all iterations share it. Declare it before the loop.")
    given = node.initialiser
    if node.is_global:
        walker.bound[node.key] = memory.temporary(walker, node, operands.value(walker, given) if given else ZERO)
    else:
        bind(walker, node, walker.evaluate(given) if given else None, given or node)


def bind(walker: Walker, declared: Node, given: Result | None, initialiser: Node) -> None:
    """Makes a variable or a parameter stand for what it is given."""
    type = declared.type
    if isinstance(given, Location) and is_alias(type):
        memory.note_mutable(walker, given, type)
        walker.bound[declared.key] = given
        return
    cell = cells.variable(declared, False, walker.site.function)
    if type.has_variable_size and not cell.is_pointer:
        raise declared.refusal(f"The size of `{cell.name}` is not constant, so a work-item cannot hold it.")
    if not cell.is_pointer and (why := why_not_held(type)):
        raise declared.refusal(f"`{cell.name}` is a `{type.written.spelling}`, which {why}.")
    value = None if given is None else memory.load(walker, given, initialiser)
    walker.bound[declared.key] = memory.at(cell)
    walker.state.held.pop(cell, None)
    if value is not None:
        walker.state.held[cell] = Pointer() if cell.is_pointer and value == ZERO else value


def is_alias(type: Type) -> bool:
    """Whether a variable of this type is another name for what it is initialised with."""
    return type.is_reference or type.library_name == "span"


def why_not_held(type: Type) -> str:
    """Returns why a work-item cannot hold an object of this type, or nothing if it can."""
    if type.is_plain or "(lambda at" in type.name:
        return ""
    return "allocates memory, which a kernel cannot" if type.library_name else "is not plain data"


def named_in(node: Node) -> list[Node]:
    """Returns the declarations that an expression names."""
    return [inner.target for inner in node.walk() if inner.kind == "DECL_REF_EXPR" and inner.target]


def variable(walker: Walker, node: Node) -> Result:
    """n
    -> the location of `n`, or its value if it is a constant"""
    declared = node.target
    if not node.name and node.parts and isinstance(constant := libclang.constant(node.cursor), int):
        return _template_parameter(walker, node, constant)
    if declared is None or declared.kind in FUNCTIONS:
        raise node.refusal(f"`{node.name}` is used as a function pointer, which a kernel cannot call.")
    if declared.key in walker.bound:
        return walker.bound[declared.key]
    if is_constant(declared, walker.site.cxx):
        if declared.is_global and not walker.in_head:
            walker.trace.constants.append(node)
        return _constant(walker, node, declared)
    if declared.kind not in ("VAR_DECL", "PARM_DECL") or declared.cursor.tls_kind.name != "NONE":
        raise node.refusal(f"A kernel cannot capture `{node.name}`. Copy it to a plain variable before the loop.")
    walker.mention(node, declared.name)
    return memory.at(cells.variable(declared, True, walker.site.function))


def _template_parameter(walker: Walker, node: Node, constant: int) -> Value:
    """Returns a name for it that holds at the loop, so that the port serves each instantiation, or else its number."""
    name = node.text
    if walker.in_callee:
        equals = [own for own, argument in walker.site.template_numbers.items() if argument == constant]
        name = name if name in equals else next(iter(equals), "")
    if not name.isidentifier():
        return values.number(constant)
    walker.trace.portable.add(name)
    walker.learnt.names.add(name)
    return values.name(name, kind_of(node.type), constant)


def is_constant(declared: Node, is_cxx: bool) -> bool:
    if declared.kind in ("ENUM_CONSTANT_DECL", "TEMPLATE_NON_TYPE_PARAMETER"):
        return True
    type = declared.type
    is_const = is_cxx and declared.kind == "VAR_DECL" and type.is_const and type.is_number and not type.is_reference
    return is_const and declared.initialiser is not None and libclang.constant(declared.cursor) is not None


def _constant(walker: Walker, node: Node, declared: Node) -> Value:
    """Returns its name where that means the same at the loop, or else its number."""
    site, constant = walker.site, libclang.constant(node.cursor)
    is_inner = not declared.is_global and declared.kind != "ENUM_CONSTANT_DECL"
    is_inner |= any(scope.kind.name in FUNCTIONS for scope in declared.scopes)
    if walker.in_callee and (is_inner or node.unit is not site.unit or declared.name in site.function.variables):
        return values.number(constant) if isinstance(constant, int) else walker.unknown(node)
    is_bare = is_inner or not site.cxx or (not walker.in_callee and node.text == node.name)
    text = declared.name if is_bare else declared.qualified_name
    walker.trace.portable.add(text)
    walker.learnt.names.add(text)
    return values.name(text, kind_of(node.type), constant if isinstance(constant, int) else None)


def this(walker: Walker, node: Node) -> Pointer:
    """this
    -> the object of the innermost member function that was called, or else that of the loop's own function"""
    if given := next((frame.this for frame in reversed(walker.frames) if frame.this), None):
        return given
    function = walker.site.function
    own = Cell(("this",), "this", "this", Type(function.scopes[0].type), function, True)
    return Pointer((Target(Cell(("this", "*"), "*", "*this", own.type, function, True, own)),))


def owner(walker: Walker, node: Node) -> Location:
    """Returns the object whose member the node names."""
    parts = node.operands
    if parts and (parts[0].type.library_name or parts[0].type.sort not in ("pointer", "array")):
        return operands.location(walker, parts[0])
    found = Location((operands.pointer(walker, parts[0]) if parts else this(walker, node)).targets)
    place = found.targets[0].place if found.targets else None
    if isinstance(place, Cell) and place.key == ("this", "*"):
        if parts and parts[0].bare.kind != "CXX_THIS_EXPR":
            raise node.refusal("`this` is passed on. Pass the members that are needed instead.")
        if not walker.is_whole(place) or walker.site.statement.holds(node):
            walker.mention(node, node.name)
    return found


def member(walker: Walker, node: Node) -> Result:
    """grid.width, or points[i].x
    -> a cell inside that of `grid`, or an element with one more step"""
    field = node.target
    if field is None or field.kind != "FIELD_DECL":
        return variable(walker, node)
    if field.cursor.is_bitfield() or not field.name:
        raise node.refusal("Bit-fields and unnamed members are not ported. Use plain members.")
    targets = []
    for target in owner(walker, node).targets:
        place = target.place
        if isinstance(place, Cell):
            if place.outer and place.type.declaration.kind.name == "UNION_DECL":
                raise node.refusal(f"`{place.label}` is a union. Copy the member to a variable before the loop.")
            place = cells.member(place, field, walker.site.function)
        else:
            place = replace(place, steps=(*place.steps, field.name))
        targets.append(Target(place, target.condition))
    return Location(tuple(targets))
