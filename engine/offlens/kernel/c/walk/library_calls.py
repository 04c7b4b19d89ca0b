"""Rules for the functions of the standard libraries, which are known by name and never followed."""

from collections.abc import Callable
from dataclasses import replace

from offlens.kernel.c import library
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import block_calls, containers, memory, operands, ranges
from offlens.kernel.c.walk.state import Call, Result
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ZERO, Value

_NAMING = ("DECL_REF_EXPR", "MEMBER_REF_EXPR", "CALL_EXPR")
_MOST_MESSAGES = 30  # a bit each


def apply(walker: Walker, call: Call) -> Result:
    """Returns what the rule for this function gives. A function without a rule is refused."""
    subject = _subject(call)
    if not walker.in_head:
        walker.trace.library_calls.append(call.node)
    if subject and subject.sort == "container" and (call.owner or call.name in containers.FREE_FUNCTIONS):
        return containers.member(walker, call, subject)
    if subject and subject.is_smart_pointer:
        return containers.smart_pointer_member(walker, call)
    if not call.owner and (rule := RULES.get((call.name, len(call.arguments)))):
        return rule(walker, call)
    if _is_error_message(walker, call):
        walker.trace.messages.append(call.node)
        return walker.unknown(call.node)
    if subject and subject.is_iterator:
        return containers.iterator_operator(walker, call)
    types = [call.node.type, subject, *(argument.type for argument in call.arguments)]
    if any(type and type.library_name == "complex" for type in types) and not call.name.endswith(("<<", ">>")):
        return _complex(walker, call)
    is_limit = not call.arguments and any(scope.spelling == "numeric_limits" for scope in call.function.scopes)
    if not call.owner and (library.is_math(call.name) or is_limit):
        return _math(walker, call)
    raise call.refusal()


def _subject(call: Call) -> Type | None:
    """Returns the class of a member function, or else the type of the first argument."""
    if call.owner:
        return Type(call.function.scopes[0].type)
    return call.arguments[0].type if call.arguments else None


def _is_error_message(walker: Walker, call: Call) -> bool:
    """fprintf(stderr, "bad boundary\\n");
    -> the work-item raises a flag, and the host makes the call"""
    node = call.node
    is_statement = node.parent is not None and node.parent.kind.endswith("_STMT") and not node.starts_in_macro
    if call.name not in ("fprintf", "fputs") or walker.in_callee or not is_statement:
        return False
    named = [part.name for argument in call.arguments for part in argument.walk() if part.kind in _NAMING]
    return named == ["stderr"] and len(walker.trace.messages) < _MOST_MESSAGES


def _complex(walker: Walker, call: Call) -> Value:
    """z * w, or z += w, for `std::complex`
    -> reads of both, a write of `z` if it is changed, and an unknown value"""
    for argument in call.arguments:
        operands.value(walker, argument)
    unknown = walker.unknown(call.node)
    if call.owner:
        memory.load(walker, call.owner, call.node)
        if call.arguments:
            memory.store(walker, call.owner, unknown, call.node)
    return unknown


def _math(walker: Walker, call: Call) -> Value:
    """std::sqrt(x)
    -> that very call if `x` is fixed, or else an unknown value. `abs(k)` is `k < 0 ? -k : k`"""
    node, name = call.node, call.name
    given = tuple(operands.value(walker, argument) for argument in call.arguments)
    if not walker.site.cxx:
        _note_conversions(walker, call)
    if name in ("abs", "labs", "llabs") and node.type.is_integer:
        return values.choice(values.binary("<", given[0], ZERO), values.prefix("-", given[0]), given[0])
    if not given or any(value.varies for value in given):
        return walker.unknown(node)
    in_std = call.function.qualified_name.startswith("std::")
    return values.call(f"std::{name}" if in_std else name, given, kind_of(node.type))


def _note_conversions(walker: Walker, call: Call) -> None:
    """C converts the arguments of a math function, where a kernel in C++ would choose another overload."""
    if all(argument.bare.type.name == argument.type.name for argument in call.arguments):
        return
    if call.name == "abs":
        raise call.node.refusal("`abs` is given what is not an `int`, and means something else in C++.")
    if any(argument.bare.type.kind == "FLOAT" for argument in call.arguments) and not call.name.startswith("__"):
        walker.trace.widened[call.name] = len(call.arguments)


def _refuse_iterators(walker: Walker, call: Call) -> None:
    if call.arguments[0].type.is_iterator:
        for argument in call.arguments:  # an obstacle in one of them is named first
            operands.rvalue(walker, argument)
        raise call.refusal()


def _numbers(walker: Walker, call: Call) -> list[Value]:
    _refuse_iterators(walker, call)
    return [operands.value(walker, argument) for argument in call.arguments]


def _at_most(value: Value, limit: Value) -> Value:
    return values.choice(values.binary("<", limit, value), limit, value)


def _at_least(value: Value, limit: Value) -> Value:
    return values.choice(values.binary(">", limit, value), limit, value)


def _min(walker: Walker, call: Call) -> Value:
    """std::min(i, n)
    -> `n < i ? n : i`"""
    return _at_most(*_numbers(walker, call))


def _max(walker: Walker, call: Call) -> Value:
    """std::max(i, 0)
    -> `0 > i ? 0 : i`"""
    return _at_least(*_numbers(walker, call))


def _clamp(walker: Walker, call: Call) -> Value:
    """std::clamp(i, low, high)
    -> `std::min(std::max(i, low), high)`"""
    value, low, high = _numbers(walker, call)
    return _at_most(_at_least(value, low), high)


def _move(walker: Walker, call: Call) -> Result:
    """std::move(x)
    -> `x`"""
    _refuse_iterators(walker, call)
    return walker.evaluate(call.arguments[0])


def _swap(walker: Walker, call: Call) -> Value:
    """std::swap(a[i], b[i])
    -> reads of both, and then writes of both"""
    _refuse_iterators(walker, call)
    left, right = call.arguments
    left_place, right_place = operands.location(walker, left), operands.location(walker, right)
    left_value, right_value = memory.load(walker, left_place, left), memory.load(walker, right_place, right)
    memory.store(walker, right_place, left_value, right)
    memory.store(walker, left_place, right_value, left)
    return walker.unknown(call.node)


def _expect(walker: Walker, call: Call) -> Value:
    """__builtin_expect(i < n, 1)
    -> `i < n`"""
    return _numbers(walker, call)[0]


def _not_a_number(walker: Walker, call: Call) -> Value:
    """NAN, which is __builtin_nanf("")
    -> an unknown value"""
    return walker.unknown(call.node)


def _failed_assertion(walker: Walker, call: Call) -> Value:
    """assert(i < n), where it fails
    -> no effect. The kernel keeps the assertion"""
    return walker.unknown(call.node)


def _exit(walker: Walker, call: Call) -> Value:
    """exit(1);
    -> the end of this path. The work-item raises a flag, and the host makes the call"""
    node, trace = call.node, walker.trace
    is_statement = node.parent is not None and node.parent.kind.endswith("_STMT") and not node.starts_in_macro
    mentions = len(trace.mentions)
    is_fixed = all(operands.value(walker, argument).constant is not None for argument in call.arguments)
    if walker.in_callee or not is_statement or not is_fixed or mentions != len(trace.mentions):
        raise node.refusal(f"A kernel cannot call `{node.name}`. Set a flag, and end the program after the loop.")
    trace.exits.append(node)
    walker.state = replace(walker.state, dead=True)
    walker.departures += 1
    return walker.unknown(node)


# Functions that are no members, by their bare name and their number of arguments.
RULES: dict[tuple[str, int], Callable[[Walker, Call], Result]] = {
    ("min", 2): _min,
    ("max", 2): _max,
    ("clamp", 3): _clamp,
    ("move", 1): _move,
    ("forward", 1): _move,
    ("swap", 2): _swap,
    ("memcpy", 3): block_calls.copy,
    ("memset", 3): block_calls.fill,
    **ranges.RULES,
    ("__builtin_expect", 2): _expect,
    ("__builtin_nan", 1): _not_a_number,
    ("__builtin_nanf", 1): _not_a_number,
    ("__assert_fail", 4): _failed_assertion,
    ("exit", 1): _exit,
    ("_exit", 1): _exit,
    ("_Exit", 1): _exit,
    ("abort", 0): _exit,
    ("terminate", 0): _exit,
}
