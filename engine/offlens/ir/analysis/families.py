"""Sorts a function's accesses into families, traced as one, and groups, whose span is measured as one."""

from dataclasses import dataclass, field

from offlens.ir.analysis.evolution import counter
from offlens.ir.analysis.facts import FunctionFacts, LoadOrStore
from offlens.ir.analysis.scopes import Scopes
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block, Instruction
from offlens.polyhedra.polynomial import Polynomial


@dataclass(eq=False)
class AccessFamily:
    """Accesses of one block whose addresses differ from the first by `offsets`."""

    group: int
    accesses: list[LoadOrStore]
    offsets: list[int]
    steady_base: bool  # it stays in one object throughout a call of the innermost loop
    stride: Polynomial | None  # per iteration of that loop, if that is known outside it
    indirect: bool

    @property
    def block(self) -> Block:
        return self.accesses[0].instruction.block

    @property
    def extent(self) -> tuple[int, int, int]:
        """First and last byte relative to the first access, and how many bytes are accessed."""
        pieces = {(offset, access.size_bytes or 0) for offset, access in zip(self.offsets, self.accesses, strict=True)}
        return min(self.offsets), max(offset + size for offset, size in pieces), sum(size for _, size in pieces)


@dataclass
class Families:
    families: list[AccessFamily] = field(default_factory=list)
    groups: list[tuple[int, str, bool, bool]] = field(default_factory=list)  # as shape.Group
    group_of: dict[LoadOrStore, int] = field(default_factory=dict)
    small_locals: list[tuple[LoadOrStore, str]] = field(default_factory=list)  # not measured: access and base


def sort_accesses(
    facts: FunctionFacts, scopes: Scopes, updates: dict[Instruction, str], dead: set[Instruction]
) -> Families:
    found = Families()
    groups: dict[tuple[object, ...], int] = {}
    for block, accesses in facts.accesses.items():
        loop = facts.flow.loop_of.get(block)
        evolution = facts.evolution(loop, exact=False)
        families: dict[tuple[object, ...], tuple[AccessFamily, int]] = {}
        for access in accesses:
            if access.instruction in dead:
                continue
            address = evolution.address(access.pointer)
            if facts.is_small_local(address.base):
                found.small_locals.append((access, address.base))
                continue
            description = scopes.of(access.instruction), facts.name(access), access.writes, bool(access.length)
            group = groups.setdefault((loop, address.base, *description), len(groups))
            if group == len(found.groups):
                found.groups.append(description)
            found.group_of[access] = group
            key = group, address.offset.varying, access.size_bytes or access, updates.get(access.instruction)
            if key not in families:
                steady = evolution.is_invariant(address.base)
                stride = _stride(facts, loop, address.offset) if loop and steady and not access.length else None
                family = AccessFamily(group, [], [], steady, stride, _is_indirect(facts, access))
                families[key] = family, address.offset.constant
                found.families.append(family)
            family, origin = families[key]
            family.accesses.append(access)
            family.offsets.append(address.offset.constant - origin)
    return found


def _stride(facts: FunctionFacts, loop: NaturalLoop, offset: Polynomial) -> Polynomial | None:
    evolution = facts.evolution(loop, exact=False)
    stride = offset.factor_of(counter(loop))
    if not all(map(evolution.is_invariant, offset.symbols - {counter(loop)})):
        return None
    for name in stride.symbols:
        definition = facts.definitions.get(name)
        if name[0] != "%" or (definition and definition.block in loop.blocks):
            return None
    return stride


def _is_indirect(facts: FunctionFacts, access: LoadOrStore) -> bool:
    """Whether the address depends on something that the loops around it load."""
    loop = facts.flow.loop_of.get(access.instruction.block)
    evolution = facts.evolution(loop, exact=False)
    address = evolution.address(access.pointer)
    pending = [name.lstrip("&") for name in (address.base, *address.offset.symbols)]
    seen = set(pending)
    for name in pending:
        definition = facts.definitions.get(name)
        if definition and loop and not evolution.is_invariant(name):
            if definition.opcode == "load":
                return True
            pending += [value for value in definition.values if value not in seen]
            seen.update(definition.values)
    return False
