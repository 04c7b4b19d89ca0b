"""Integer solutions of polynomial inequalities, decided by isl. Each polynomial stands for `it >= 0`."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import islpy

from offlens.polyhedra.polynomial import Monomial, Polynomial

System = Sequence[Polynomial]
ONE = Polynomial.number(1)


def is_linear(polynomial: Polynomial) -> bool:
    return all(len(monomial) < 2 for monomial, _ in polynomial.terms)


def between(value: Polynomial, low: Polynomial, high: Polynomial) -> list[Polynomial]:
    return [value - low, high - value]


def equal(value: Polynomial, other: Polynomial) -> list[Polynomial]:
    return between(value, other, other)


def _conditions(system: System, names: dict[Monomial, str]) -> str:
    """The system in isl's notation. A product becomes an unknown of its own, which only adds solutions."""

    def term(monomial: Monomial, factor: int) -> str:
        return f"{factor}*{names.setdefault(monomial, f'v{len(names)}')}" if monomial else str(factor)

    sums = (" + ".join(term(*each) for each in polynomial.terms) or "0" for polynomial in system)
    return " and ".join(f"{text} >= 0" for text in sums) or "true"


@lru_cache(maxsize=8192)
def _is_empty(text: str) -> bool:
    return bool(islpy.Set(text).is_empty())


def may_hold(system: System) -> bool:
    names: dict[Monomial, str] = {}
    conditions = _conditions(system, names)
    return not _is_empty(f"{{ [{', '.join(names.values())}] : {conditions} }}")


def least(value: Polynomial, system: System) -> int:
    """The smallest that a value can be in a linear system that has solutions and bounds it from below."""
    names: dict[Monomial, str] = {("least",): "least"}
    conditions = _conditions([*system, *equal(value, Polynomial.symbol("least"))], names)
    return int(islpy.Set(f"{{ [{', '.join(names.values())}] : {conditions} }}").dim_min_val(0).to_python())


def implies(known: System, wanted: System, given: set[str], unknown: set[str]) -> bool:
    """Whether, whatever the other symbols are, values of `given` that satisfy `known` ensure that some
    values of `unknown` satisfy `wanted`."""
    names: dict[Monomial, str] = {}
    sides = [(_conditions(known, names), given), (_conditions(wanted, names), unknown)]
    if any(len(monomial) > 1 and (given | unknown) & set(monomial) for monomial in names):
        return False
    shared = ", ".join(name for monomial, name in names.items() if monomial[0] not in given | unknown)
    sets = []
    for conditions, bound in sides:
        own = ", ".join(name for monomial, name in names.items() if monomial[0] in bound)
        sets.append(islpy.Set(f"{{ [{shared}] : {f'exists ({own} : {conditions})' if own else conditions} }}"))
    return bool(sets[0].is_subset(sets[1]))


def _split(value: Polynomial) -> tuple[Polynomial, Polynomial, Polynomial] | None:
    """Writes a linearised subscript as `row * index + rest`, with a linear row length and rest."""
    products = Counter(s for monomial, _ in value.terms if len(monomial) > 1 for s in set(monomial) if s[0] != "#")
    if not products:
        return None
    name = max(sorted(products), key=products.__getitem__)
    index = value.factor_of(name)
    rest = value - index * Polynomial.symbol(name)
    scale = math.gcd(*(factor for _, factor in index.terms))
    index = Polynomial(tuple((monomial, factor // scale) for monomial, factor in index.terms))
    return (Polynomial.symbol(name).times(scale), index, rest) if is_linear(rest) else None


def may_lie(value: Polynomial, low: Polynomial, high: Polynomial, system: System) -> bool:
    """False only if no solution of the system puts the value between the limits.

    For `row * index + rest`, an index of -1, 0 or 1 gives a linear problem. Any other moves the value at
    least two rows away, which is linear too once the row length is known not to be negative.
    """
    if not may_hold([*system, *between(value, low, high)]):
        return False
    parts = None if is_linear(value) else _split(value)
    if parts is None:
        return True
    row, index, rest = parts
    if may_hold([*system, row.times(-1) - ONE]):
        return True
    two = Polynomial.number(2)
    if may_hold([*system, index - two, high - rest - row.times(2)]):
        return True
    if may_hold([*system, index.times(-1) - two, rest - row.times(2) - low]):
        return True
    rows = (Polynomial.number(near) for near in (0, 1, -1))
    return any(may_lie(index, near, near, [*system, *between(rest + row * near, low, high)]) for near in rows)


def ensuring(value: Polynomial, low: Polynomial, high: Polynomial) -> list[Polynomial] | None:
    """Conditions on loop counters alone that put the value between the limits for any row length."""
    if is_linear(value):
        conditions = between(value, low, high)
        return conditions if all(name[0] == "#" for each in conditions for name in each.symbols) else None
    parts = _split(value)
    if parts is None:
        return None
    same_row, in_row = ensuring(parts[1], Polynomial(), Polynomial()), ensuring(parts[2], low, high)
    return None if same_row is None or in_row is None else same_row + in_row
