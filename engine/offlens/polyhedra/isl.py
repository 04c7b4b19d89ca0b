"""The bridge to isl, the integer set library. Nothing else imports it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import islpy

Set = Any  # islpy.Set and islpy.PwAff, whose methods accept more than their annotations say
Affine = Any
_PARAMETER = islpy.dim_type.param


@dataclass(frozen=True)
class Operation:
    operator: str  # as isl names it, such as `add`, `le` or `fdiv_q`
    operands: tuple[Expression, ...]


Expression = int | str | Operation  # a string is the name of a parameter


@lru_cache(maxsize=8192)
def parsed(text: str) -> Set:
    return islpy.Set(text)


@lru_cache(maxsize=8192)
def is_empty(text: str) -> bool:
    return bool(islpy.Set(text).is_empty())


@lru_cache(maxsize=1024)
def constant(number: int) -> Affine:
    return islpy.PwAff(f"{{ [({number})] }}")


@lru_cache(maxsize=1024)
def parameter(name: str) -> Affine:
    return islpy.PwAff(f"[{name}] -> {{ [({name})] }}")


def modulo(affine: Affine, divisor: int) -> Affine:
    return affine.mod_val(islpy.Val(divisor))


def everything() -> Set:
    return parsed("{ : }")


def nothing() -> Set:
    return parsed("{ : false }")


def all_of(sets: Iterable[Set]) -> Set:
    return reduce(lambda one, other: one.intersect(other), sets, everything())


def any_of(sets: Iterable[Set]) -> Set:
    return reduce(lambda one, other: one.union(other), sets, nothing()).coalesce()


def pieces(found: Set) -> list[Set]:
    """Returns convex sets whose union it is."""
    return [piece.to_set() for piece in found.coalesce().get_basic_sets()]


def parameters(found: Set | Affine) -> list[str]:
    return [found.get_dim_name(_PARAMETER, position) for position in range(found.dim(_PARAMETER))]


def without(found: Set, names: Iterable[str]) -> Set:
    """Returns the values of the other parameters for which some values of these are in the set."""
    for name in names:
        found = found.project_out(_PARAMETER, parameters(found).index(name), 1)
    return found.coalesce()


def tuples_of(found: Set, names: Sequence[str]) -> Set:
    """Returns the set with some of its parameters as its dimensions."""
    found = found.from_params()
    for dimension, name in enumerate(names):
        found = found.move_dims(islpy.dim_type.set, dimension, _PARAMETER, parameters(found).index(name), 1)
    return found


def as_condition(found: Set, given: Set) -> Expression:
    """Returns the simplest test for a set among the points of another."""
    found = found.gist(given).coalesce()
    return _expression(_builder(found, given).expr_from_set(found))


def as_number(affine: Affine, given: Set) -> Expression:
    """Returns the simplest formula for a function on the points of a set."""
    affine = affine.gist_params(given).coalesce()
    return _expression(_builder(affine, given).expr_from_pw_aff(affine))


def _builder(printed: Set | Affine, given: Set) -> Any:
    return islpy.AstBuild.from_context(islpy.Set.universe(given.get_space()).align_params(printed.get_space()))


def _expression(node: Any) -> Expression:
    if node.get_type() == islpy.ast_expr_type.int:
        return int(node.get_val().to_python())
    if node.get_type() == islpy.ast_expr_type.id:
        return str(node.get_id().get_name())
    operands = tuple(_expression(node.get_op_arg(position)) for position in range(node.get_op_n_arg()))
    return Operation(node.get_op_type().name.rstrip("_"), operands)
