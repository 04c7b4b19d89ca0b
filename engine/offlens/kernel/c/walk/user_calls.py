"""Follows a call into the user's own function, and notes what the kernel needs in order to make it."""

from offlens.kernel.c import memberwise
from offlens.kernel.c.places import Cell, Element, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import memory, operands, variables
from offlens.kernel.c.walk.state import Call, Frame, Result, chosen, merged
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import Value


def follow(walker: Walker, call: Call) -> Result:
    """index(i, j), where that returns `i * width + j`
    -> `i * width + j`, and all the effects of its body"""
    node, definition = call.node, _definition(walker, call)
    callee = _callee(walker, call, definition)
    _bind_parameters(walker, callee, call.arguments)
    made = memory.temporary(walker, node, walker.unknown(node)) if call.function.kind == "CONSTRUCTOR" else None
    if made and not node.type.is_plain:
        raise node.refusal(f"A `{node.type.name}` is made here, which is not plain data.")
    this = None if definition.is_lambda else made or call.owner
    frame = Frame(callee, Pointer(this.targets) if this else None, memberwise.match(node, definition))
    result = _enter(walker, node, frame, definition)
    if callee.loose or (not walker.site.cxx and walker.task.copies_all):
        callee.copied = True
    if not walker.in_head:
        callees = walker.trace.callees
        callees[definition.key] = callees.pop(definition.key, callee)  # it moves behind those that it calls
        if callee.copied and not callee.owner and not call.owner:
            walker.mention(node.parts[0].bare, call.name)
    return made or _by_own_text(walker, node, result)


def _definition(walker: Walker, call: Call) -> Node:
    definition = walker.task.sources.definition(call.function)
    if definition is None or definition.body is None:
        raise call.node.refusal(f"The source of `{call.name}` is not in the program, so no kernel can call it.")
    if any(frame.callee and frame.callee.definition.key == definition.key for frame in walker.frames):
        raise call.node.refusal(f"`{call.name}` is recursive, which a kernel cannot be. Make it a loop.")
    if definition.cursor.type.kind.name == "FUNCTIONPROTO" and definition.cursor.type.is_function_variadic():
        raise call.node.refusal(f"`{call.name}` takes any number of arguments, which a kernel's callee cannot.")
    return definition


def _callee(walker: Walker, call: Call, definition: Node) -> Callee:
    """Returns the function's record, after noting how the kernel gets the object that it is called on."""
    owner, fresh = call.owner, Callee(definition, call.function, None)
    callee = fresh if walker.in_head else walker.trace.callees.get(definition.key, fresh)
    place = owner.targets[0].place if owner and owner.targets else None
    if owner is None or not isinstance(place, Cell) or not place.outer:
        return callee
    if walker.is_whole(place):
        if not walker.in_head:
            walker.trace.methods.setdefault(place, {})
        return callee
    if definition.is_lambda and (place.type.fields or not walker.task.abilities.calls_host_lambdas):
        callee.closure, callee.copied = place.declaration, True
    elif _is_mirrored(walker, place) and not definition.is_lambda:
        callee.owner, callee.copied = place, True
        if not walker.in_head:
            walker.trace.methods.setdefault(place, {})[definition.key] = callee
    else:
        if not call.function.cursor.is_const_method():
            walker.trace.mutable.add(place)
        if call.name != "operator=":  # whose writes are seen as it is followed
            memory.load(walker, owner, call.node)
    return callee


def _bind_parameters(walker: Walker, callee: Callee, arguments: list[Node]) -> None:
    parameters = callee.definition.parameters
    evaluated = [walker.evaluate(argument) for argument in arguments]
    passed = []
    for parameter, argument, result in zip(parameters, arguments, evaluated, strict=False):
        passed.append(result if variables.is_alias(parameter.type) else memory.load(walker, result, argument))
    for number, (parameter, argument, given) in enumerate(zip(parameters, arguments, passed, strict=False)):
        variables.bind(walker, parameter, given, argument)
        targets = () if isinstance(given, Value) else given.targets
        for place in (target.place for target in targets):
            if _is_stand_in(walker, place, parameter.type):
                callee.loose.add(number)
            if isinstance(place, Cell) and place.outer and not walker.in_head and not place.type.is_small_value:
                walker.trace.passed.add(place)


def _is_mirrored(walker: Walker, cell: Cell) -> bool:
    """Whether the kernel has an object of another type in the cell's place."""
    holder = cell.value_holder
    if walker.is_whole(cell):
        return False
    return cell.outer and (not holder or any(holder.overlaps(array) for array, _ in walker.known.written))


def _is_stand_in(walker: Walker, place: Cell | Element, parameter: Type) -> bool:
    """Whether the kernel would pass something of another type than the parameter's."""
    is_cxx, copies_all = walker.site.cxx, walker.task.copies_all
    if isinstance(place, Cell):
        is_object = not parameter.is_number and not place.type.is_number
        is_object &= not place.is_pointer or place.type.is_smart_pointer
        return (is_cxx or copies_all) and is_object and _is_mirrored(walker, place)
    has_rows_object = copies_all or (is_cxx and place.array.type.element.has_variable_size)
    takes_rows = parameter.sort in ("pointer", "array") and parameter.element.sort == "array"
    return place.array.outer and has_rows_object and takes_rows


def _enter(walker: Walker, node: Node, frame: Frame, definition: Node) -> Result:
    """Follows the function's body, and returns what it returns."""
    before, path, update, departures = walker.state, walker.path, walker.update, walker.departures
    walker.frames.append(frame)
    walker.path, walker.update = (*path, node.key), None
    try:
        for part in definition.parts:
            if part.cursor.kind.is_expression():  # initialises a member
                operands.rvalue(walker, part)
            elif part.kind.endswith("_STMT"):
                walker.execute(part)
    finally:
        walker.frames.pop()
        walker.path, walker.update = path, update
    walker.departures = departures
    ends = [state for state, _ in frame.returns]
    walker.state = merged([*ends, walker.state], before.context, walker.label(node, "merge"), True)
    result: Result | None = None
    for state, returned in reversed(frame.returns):
        if returned and not state.dead:
            if result:
                returned = chosen(state.path(len(before.context)), returned, result, walker.unknown(node))
            result = returned
    return result or walker.unknown(node)


def _by_own_text(walker: Walker, node: Node, result: Result) -> Result:
    """Returns the call's own text in place of a fixed value that rests on private members."""
    if not isinstance(result, Value) or result.known or result.varies or walker.in_callee:
        return result
    if node.starts_in_macro or any(declared.key in walker.bound for declared in variables.named_in(node)):
        return result
    return values.name(node.text, result.kind)
