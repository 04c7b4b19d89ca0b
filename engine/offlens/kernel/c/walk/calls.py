"""The rule for a call: finds its object and arguments, and hands it on by the kind of function."""

from offlens.kernel.c import libclang
from offlens.kernel.c.places import Location
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.walk import library_calls, memory, operands, user_calls, variables
from offlens.kernel.c.walk.state import Call, Result
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic.values import ZERO

_COMPUTED_WITH = ("complex", "pair")


def call(walker: Walker, node: Node) -> Result:
    """area(i), v.size() or Point(x, y)
    -> the user's function is followed, and a library's is known by its name"""
    function = node.target
    if function is None and len(node.parts) <= 1:  # an elided copy, or `T()`
        return walker.evaluate(node.parts[0]) if node.parts else ZERO
    if function is None or function.kind not in FUNCTIONS:
        raise node.refusal("A function is called through a pointer, which a kernel cannot do.")
    if libclang.is_virtual_call(node.cursor):
        raise node.refusal(f"`{function.name}` is virtual, and a kernel cannot make such a call.")
    made = Call(node, function, *_object_and_arguments(walker, node, function))
    is_copy = function.kind == "CONSTRUCTOR" or function.name == "operator="
    if is_copy and (function.cursor.is_default_method() or function.is_system):
        return _copy(walker, made)
    return library_calls.apply(walker, made) if function.is_system else user_calls.follow(walker, made)


def _object_and_arguments(walker: Walker, node: Node, function: Node) -> tuple[Location | None, list[Node]]:
    arguments = node.arguments
    if function.kind not in ("CXX_METHOD", "CONVERSION_FUNCTION") or function.cursor.is_static_method():
        return None, arguments
    if len(arguments) > len(function.parameters):  # an operator has its object among the arguments
        return operands.location(walker, arguments[0]), arguments[1:]
    return variables.owner(walker, node.parts[0].bare), arguments


def _copy(walker: Walker, call: Call) -> Result:
    """Point corner = points[i];
    -> a read of the whole element. This serves the constructors and assignments that the user has not written"""
    node, type, arguments = call.node, call.node.type, call.arguments
    if type.library_name == "span" and len(arguments) == 1 and arguments[0].type.sort == "container":
        return operands.location(walker, arguments[0])
    if (type.sort != "pointer" or type.is_smart_pointer) and (why := variables.why_not_held(type)):
        raise node.refusal(f"A `{type.written.spelling}` is made or copied here, which {why}.")
    if type.library_name in _COMPUTED_WITH:
        walker.trace.library_calls.append(node)
    loaded = [operands.rvalue(walker, argument) for argument in arguments]
    value = loaded[0] if loaded and type.sort == "pointer" else walker.unknown(node)
    if call.owner:
        memory.store(walker, call.owner, value, node)
    return value
