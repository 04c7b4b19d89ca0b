"""Makes each array statement in flang's IR one nest of loops, as its port is one kernel.

    a(1:n, :) = a(1:n, :) + b      flang: a nest that fills a temporary, then a call that copies it to `a`
    x = maxval(abs(a))             flang: a nest that fills a temporary, then a call that reduces it

A reduction moves into the nest, and needs no temporary. An assignment still does, since its sides may overlap. So its
nest is seen to write the left side, but stores there what was there already. The temporary and the copy stay, in calls
that no analysis sees.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from offlens.common.places import Place
from offlens.ir.flow import Flow
from offlens.ir.preparation.descriptors import Described, Fields, described
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.syntax import Block, Function, Instruction, Module

_ASSIGN = "@_FortranAAssign"
_REDUCE = re.compile(r"@_FortranA(Sum|Product|Maxval|Minval)(?:Real|Integer)[48](?:x(\d+)\w*_simplified)?$")
_LARGEST = {"float": "0x47EFFFFFE0000000", "double": "0x7FEFFFFFFFFFFFFF", "i32": str(2**31 - 1), "i64": str(2**63 - 1)}
_LEAST = {"float": "0xC7EFFFFFE0000000", "double": "0xFFEFFFFFFFFFFFFF", "i32": str(-(2**31)), "i64": str(-(2**63))}
_ALLOCATE, _RELEASE = "@offlens.fortran.allocate_temporary", "@offlens.fortran.release_temporary"
_EXCHANGE = "@offlens.exchange."  # (element, slot, value): puts the value into the slot, and returns the element's
_LEFT_SIDE, _COPY = "@offlens_fortran_left_side", "@offlens_fortran_copy_unseen"  # in `runtime/fortran/intrinsics.c`


@dataclass(frozen=True)
class _Filling:
    """A nest that computes an expression into a temporary array."""

    allocation: Instruction
    release: Instruction
    store: Instruction
    entry: Block  # the one before the nest
    counters: tuple[Instruction, ...]  # the phis, from the first dimension to the last


def fuse_array_statements(module: Module) -> bool:
    """Changes the module in place, and returns whether it now needs our intrinsics."""
    declarations: set[str] = set()
    for function in module.functions:
        if function.subprogram and not function.name.startswith("@_FortranA"):
            calls = [call for call in function.with_opcode("call") if call.callee.startswith("@_FortranA")]
            for number, call in enumerate(calls):
                if call.callee == _ASSIGN or _REDUCE.match(call.callee):
                    _Statement(module, function, call, f"%statement{number}", declarations).fuse()
    module.lines += sorted(declarations)
    return any(_LEFT_SIDE in declaration for declaration in declarations)


def assignment_places(module: Module, debug: DebugInfo) -> set[Place]:
    """Returns where the nests start that are only seen to write their left side."""
    calls = (call for function in module.functions for call in function.with_opcode("call"))
    return {debug.frames(call.attachment("dbg"))[-1] for call in calls if call.callee.startswith(_EXCHANGE)}


def lower_exchanges(module: Module) -> None:
    """Writes out the calls that stand for a store to a temporary. It comes after the instrumentation."""
    for block in (block for function in module.functions for block in function.blocks):
        block.instructions = [lowered for instruction in block.instructions for lowered in _lowered(instruction, block)]


def _lowered(instruction: Instruction, block: Block) -> list[Instruction]:
    if _EXCHANGE not in instruction.text:
        return [instruction]
    element, slot, value = instruction.parts.operands
    texts = [f"{instruction.result} = load {value.type}, ptr {element.value}, align 1"]
    if slot.value != "null":
        texts.append(f"store {value.type} {value.value}, ptr {slot.value}")
    return [Instruction(text, block) for text in texts]


class _Statement:
    """One call of flang's library, with the nest that leads to it. New values have names that start with `stem`."""

    def __init__(
        self, module: Module, function: Function, call: Instruction, stem: str, declarations: set[str]
    ) -> None:
        self._module = module
        self._function, self._call, self._stem, self._declarations = function, call, stem, declarations
        self._definitions, self._location = function.definitions(), call.attachment("dbg")
        reduction = _REDUCE.match(call.callee)
        self._intrinsic = reduction[1].lower() if reduction else ""
        self._result = f"{stem}.{self._intrinsic}"  # the variable of a reduction

    def fuse(self) -> None:
        """Leaves what it does not recognise as it is."""
        call = self._call
        if not self._location:
            return
        reduction = _REDUCE.match(call.callee)
        source = described(self._function, self._definitions, call.values[0 if reduction else 1])
        filling = self._filling(source)
        if reduction is None:
            if filling:
                self._assign_in(filling, source.rank)
            elif source.element_type and not self._is_result(source):
                self._assign_in_new_nest(source)
        elif call.values[4:] in ([], ["null"]):  # it has no mask
            if filling and filling.store.parts.type == call.parts.type:
                self._reduce_in(filling)
            elif rank := int(reduction[2] or source.rank):
                self._reduce_in_new_nest(rank)

    def _users(self, value: str, opcode: str) -> list[Instruction]:
        return [user for user in self._function.with_opcode(opcode) if value in user.text and value in user.values]

    def _is_result(self, source: Described) -> bool:
        """Returns whether the array is what a call such as `matmul` made, whose loop then stands for the statement."""
        return not source.base or any(call.callee == "@free" for call in self._users(source.base, "call"))

    def _filling(self, source: Described) -> _Filling | None:
        allocation = self._definitions.get(source.base)
        if allocation is None or allocation.callee != "@malloc":
            return None
        elements, calls = self._users(source.base, "getelementptr"), self._users(source.base, "call")
        if len(elements) != 1 or [call.callee for call in calls] != ["@free"] or self._users(source.base, "store"):
            return None
        stores, flow = self._users(elements[0].result, "store"), Flow(self._function)
        if len(stores) != 1 or stores[0].block not in flow.loop_of:
            return None
        nest = flow.loop_of[stores[0].block].enclosing()[-source.rank :]
        entry, exits = flow.preheader(nest[0]), {after for _, after in flow.exits(nest[0])}
        is_counted = len(nest) == source.rank and all(len(loop.header.phis) == 2 for loop in nest)
        if not is_counted or entry is not allocation.block or exits != {self._call.block, calls[0].block}:
            return None
        counters = tuple(loop.header.phis[0] for loop in reversed(nest))
        if len(exits) > 1 or not all("1" in counter.values for counter in counters):
            return None
        between = self._between()
        is_plain = all(not step.callee or step.callee.startswith("@llvm.") for step in between)
        has_one_descriptor = len(self._users(source.base, "insertvalue")) <= 2
        return _Filling(allocation, calls[0], stores[0], entry, counters) if is_plain and has_one_descriptor else None

    def _between(self) -> list[Instruction]:
        """Returns what the call's block does first."""
        instructions = self._call.block.instructions
        return instructions[: instructions.index(self._call)]

    def _placed(self, texts: Sequence[str]) -> list[str]:
        return [f"{text}, !dbg {self._location}" for text in texts]

    def _replace(self, old: Instruction, texts: Sequence[str]) -> None:
        old.block.insert(old, *self._placed(texts))
        old.block.instructions.remove(old)

    def _redirect(self, call: Instruction, callee: str, result: str = "") -> None:
        """Calls another function with the same arguments. Only one with a `result` keeps the call's."""
        operands = call.parts.operands
        self._declarations.add(f"declare {result or 'void'} {callee}({', '.join(given.type for given in operands)})")
        arguments = ", ".join(f"{given.type} {given.value}" for given in operands)
        start = f"{call.result} = call {result}" if result else "call void"
        self._replace(call, [f"{start} {callee}({arguments})"])

    def _left_side(self, to: str, source: str, rank: int, has_temporary: bool) -> tuple[list[str], Fields]:
        """Returns the instructions that read the left side's descriptor, and its fields."""
        self._declarations.add(f"declare ptr {_LEFT_SIDE}(ptr, ptr, i32)")
        name = f"{self._stem}.left"
        fields = Fields(name, rank, name)
        call = f"{name} = call ptr {_LEFT_SIDE}(ptr {to}, ptr {source}, i32 {int(has_temporary)})"
        return [call, *fields.loads()], fields

    def _seen_write(self, left: Fields, positions: Sequence[str], kind: str, value: str, slot: str) -> list[str]:
        exchange = _EXCHANGE + re.sub(r"\W", "", kind)
        self._declarations.add(
            f"declare {kind} {exchange}(ptr, ptr, {kind}) nounwind willreturn memory(argmem: readwrite)"
        )
        texts, element = left.element(positions)
        return [
            *texts,
            f"{self._stem}.old = call {kind} {exchange}(ptr {element}, ptr {slot}, {kind} {value})",
            f"store {kind} {self._stem}.old, ptr {element}",
        ]

    def _assign_in(self, filling: _Filling, rank: int) -> None:
        """flang describes the left side after the nest, so that is done once more before it."""
        between = self._between()
        renamed = {step.result: f"{self._stem}.early{at}" for at, step in enumerate(between) if step.result}
        to, source = (renamed.get(value, value) for value in self._call.values[:2])
        texts, left = self._left_side(to, source, rank, has_temporary=True)
        entry = filling.entry
        entry.insert(entry.terminator, *(step.renamed_text(renamed) for step in between), *self._placed(texts))
        positions = [f"{self._stem}.position{dimension}" for dimension in range(rank)]
        texts = [f"{name} = sub nsw i64 {phi.result}, 1" for name, phi in zip(positions, filling.counters, strict=True)]
        value, slot = filling.store.parts.operands[:2]
        self._replace(filling.store, texts + self._seen_write(left, positions, value.type, value.value, slot.value))
        self._redirect(filling.allocation, _ALLOCATE, "ptr")
        self._redirect(filling.release, _RELEASE)
        self._redirect(self._call, _COPY)

    def _assign_in_new_nest(self, source: Described) -> None:
        to, descriptor = self._call.values[:2]
        texts, left = self._left_side(to, descriptor, source.rank, has_temporary=False)
        right, kind = Fields(descriptor, source.rank, f"{self._stem}.right"), source.element_type

        def body(positions: Sequence[str]) -> list[str]:
            reading, element = right.element(positions)
            reading.append(f"{self._stem}.value = load {kind}, ptr {element}")
            return reading + self._seen_write(left, positions, kind, f"{self._stem}.value", "null")

        self._insert_nest(texts + right.loads(), left.extents, body)
        self._redirect(self._call, _COPY)

    def _start_reduction(self) -> list[str]:
        kind, first = self._call.parts.type, self._function.blocks[0]
        first.insert(first.instructions[0], f"{self._result} = alloca {kind}")
        self._module.name_variable(self._function, self._result, self._intrinsic, self._location)
        point = "" if kind.startswith("i") else ".0"
        start = {"sum": f"0{point}", "product": f"1{point}", "maxval": _LEAST[kind], "minval": _LARGEST[kind]}
        return [f"store {kind} {start[self._intrinsic]}, ptr {self._result}"]

    def _combine(self, value: str) -> list[str]:
        kind, stem = self._call.parts.type, self._stem
        is_integer = kind.startswith("i")
        if self._intrinsic in ("sum", "product"):
            operation = ("" if is_integer else "f") + ("add" if self._intrinsic == "sum" else "mul")
            texts = [f"{stem}.new = {operation} {kind} {stem}.old, {value}"]
        else:
            test = ("icmp s" if is_integer else "fcmp o") + ("gt" if self._intrinsic == "maxval" else "lt")
            texts = [
                f"{stem}.wins = {test} {kind} {value}, {stem}.old",
                f"{stem}.new = select i1 {stem}.wins, {kind} {value}, {kind} {stem}.old",
            ]
        return [f"{stem}.old = load {kind}, ptr {self._result}", *texts, f"store {kind} {stem}.new, ptr {self._result}"]

    def _end_reduction(self) -> None:
        self._replace(self._call, [f"{self._call.result} = load {self._call.parts.type}, ptr {self._result}"])

    def _reduce_in(self, filling: _Filling) -> None:
        filling.entry.insert(filling.entry.terminator, *self._placed(self._start_reduction()))
        self._replace(filling.store, self._combine(filling.store.values[0]))
        self._replace(filling.allocation, [f"{filling.allocation.result} = getelementptr i8, ptr null, i64 0"])
        self._replace(filling.release, [])
        self._end_reduction()

    def _reduce_in_new_nest(self, rank: int) -> None:
        array = Fields(self._call.values[0], rank, f"{self._stem}.array")

        def body(positions: Sequence[str]) -> list[str]:
            texts, element = array.element(positions)
            texts.append(f"{self._stem}.value = load {self._call.parts.type}, ptr {element}")
            return texts + self._combine(f"{self._stem}.value")

        self._insert_nest(array.loads() + self._start_reduction(), array.extents, body)
        self._end_reduction()

    def _insert_nest(
        self, preamble: Sequence[str], extents: Sequence[str], body: Callable[[Sequence[str]], list[str]]
    ) -> None:
        """Puts a nest ahead of the call, whose innermost loop is over the first extent."""
        before, stem = self._call.block, self._stem
        after = self._function.split(self._call, f"{stem}.after")
        texts: dict[str, list[str]] = {}  # by block
        entered_from, leaves_to = before.name, after.name
        for dimension, extent in reversed(list(enumerate(extents))):
            head, inside, latch, at = (f"{stem}.{part}{dimension}" for part in ("head", "inside", "latch", "at"))
            texts.setdefault(entered_from, []).append(f"br label {head}")
            texts[head] = [
                f"{at} = phi i64 [ 0, {entered_from} ], [ {at}.next, {latch} ]",
                f"{at}.goes_on = icmp slt i64 {at}, {extent}",
                f"br i1 {at}.goes_on, label {inside}, label {leaves_to}",
            ]
            texts[latch] = [f"{at}.next = add nsw i64 {at}, 1", f"br label {head}"]
            entered_from, leaves_to = inside, latch
        texts[entered_from] = [
            *body([f"{stem}.at{dimension}" for dimension in range(len(extents))]),
            f"br label {leaves_to}",
        ]
        texts[before.name][:0] = preamble
        blocks = [before if name == before.name else Block(name) for name in texts]
        for block in blocks:
            block.instructions += (Instruction(text, block) for text in self._placed(texts[block.name]))
        at_before = self._function.blocks.index(before)
        self._function.blocks[at_before : at_before + 1] = [*blocks, after]
