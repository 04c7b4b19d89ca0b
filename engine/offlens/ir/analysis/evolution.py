"""Integers and addresses as polynomials in loop counters and in values that a loop does not change."""

from __future__ import annotations

from dataclasses import dataclass

from offlens.ir.flow import Flow, NaturalLoop
from offlens.ir.text.layout import Layout, bits, sequence
from offlens.ir.text.syntax import Instruction, Parts, constant_expression, integer
from offlens.polyhedra.polynomial import Polynomial

_MOST_TERMS = 24
_DEEPEST = 120


@dataclass(frozen=True)
class Address:
    base: str
    offset: Polynomial


def counter(loop: NaturalLoop) -> str:
    """The symbol for the number of iterations that a loop has completed in its current call."""
    return f"#{loop.header.name}"


def _opaque(value: str, kind: str) -> Polynomial:
    """Returns the symbol that stands for a value which is not expanded."""
    return Polynomial.symbol(f"&{value}" if kind == "ptr" else value)


class Evolution:
    """Expands values as seen from one loop, the `scope`, or from a whole function.

    What cannot be expanded is a symbol under its own name. Loads from one address that the scope does
    not write share a symbol; whether another pointer reaches that address is for the caller to check.
    With `exact`, arithmetic that may wrap is not expanded, as a proof needs. A pointer's symbol is its
    name behind `&`, which keeps the base of an address apart from its offset. A symbol that starts with
    `$` is the trip count of an inner loop.
    """

    def __init__(
        self,
        flow: Flow,
        layout: Layout,
        definitions: dict[str, Instruction],
        scope: NaturalLoop | None,
        *,
        exact: bool,
        steady_loads: dict[str, str] | None = None,
    ) -> None:
        self._flow, self._layout, self._definitions = flow, layout, definitions
        self._scope, self._exact = scope, exact
        self._steady = {} if steady_loads is None else steady_loads
        self._known: dict[str, Polynomial] = {}
        self._invariant: dict[str, bool] = {}
        self._loops = {counter(loop): loop for loop in flow.loops}
        self._depth = 0

    def definition(self, symbol: str) -> Instruction | None:
        return self._definitions.get(symbol.lstrip("&"))

    def address(self, value: str) -> Address:
        """Returns a pointer as a base and an offset in bytes. One with no single base is its own."""
        whole = self.expand(value, "ptr")
        pointers = [(monomial, factor) for monomial, factor in whole.terms if any(name[0] == "&" for name in monomial)]
        match pointers:
            case [((base,), 1)]:
                return Address(base.removeprefix("&"), whole - Polynomial.symbol(base))
        return Address(value, Polynomial())

    def is_invariant(self, symbol: str) -> bool:
        """Whether a symbol keeps its value throughout one call of the scope."""
        symbol = symbol.lstrip("&")
        if self._scope is None or symbol in self._steady:
            return True
        if loop := self._loops.get(symbol):
            return loop.header not in self._scope.blocks
        definition = self._definitions.get(symbol)
        if definition is None or definition.block not in self._scope.blocks:
            return True
        if symbol not in self._invariant:
            self._invariant[symbol] = False
            pure = definition.opcode not in ("phi", "load", "alloca", "atomicrmw", "cmpxchg", "landingpad")
            pure &= not definition.callee or definition.callee.startswith(("@llvm.s", "@llvm.um", "@llvm.abs"))
            pure &= not definition.callee.startswith("@llvm.stack") and definition.opcode != "va_arg"
            self._invariant[symbol] = pure and all(map(self.is_invariant, definition.values))
        return self._invariant[symbol]

    def expand(self, value: str, kind: str) -> Polynomial:
        if (number := integer(value)) is not None:
            return Polynomial.number(number)
        if value not in self._known:
            self._known[value] = opaque = _opaque(self._steady.get(value, value), kind)
            self._depth += 1
            found = self._derive(value, kind) if self._depth < _DEEPEST else None
            self._depth -= 1
            self._known[value] = opaque if found is None or len(found.terms) > _MOST_TERMS else found
        return self._known[value]

    def step(self, phi: Instruction) -> Polynomial | None:
        """What each iteration adds to a loop's variable, if that is always the same."""
        loop = self._flow.loop_of.get(phi.block)
        kind = phi.parts.type
        if not loop or loop.header is not phi.block or len(phi.values) != 2 or len(loop.latches) != 1:
            return None
        if kind != "ptr" and not (kind[0] == "i" and bits(kind) > 1):
            return None
        probe = Evolution(self._flow, self._layout, self._definitions, loop, exact=False, steady_loads=self._steady)
        probe._depth = self._depth
        for other in (other for outer in loop.enclosing() for other in outer.header.phis):
            probe._known[other.result] = _opaque(other.result, other.parts.type)
        following = phi.values[phi.parts.incoming.index(loop.latches[0].name)]
        step = probe.expand(following, kind) - probe._known[phi.result]
        return step if all(map(probe.is_invariant, step.symbols)) else None

    def _derive(self, value: str, kind: str) -> Polynomial | None:
        if expression := constant_expression(value):
            return self._compute(*expression, kind)
        definition = self._definitions.get(value)
        if definition is None or (kind != "ptr" and kind[:1] != "i"):
            return None
        if definition.opcode == "phi":
            return self._phi(definition)
        return self._compute(definition.opcode, definition.parts, kind)

    def _phi(self, phi: Instruction) -> Polynomial | None:
        loop = self._flow.loop_of.get(phi.block)
        if not loop or loop.header is not phi.block:
            return self._merged(phi)
        step = self.step(phi)
        if step is None or not self._cannot_wrap(phi, loop, step):
            return None
        start = phi.values[1 - phi.parts.incoming.index(loop.latches[0].name)]
        return self.expand(start, phi.parts.type) + step * Polynomial.symbol(counter(loop))

    def _merged(self, phi: Instruction) -> Polynomial | None:
        """Returns the value of a phi that only passes one on, within a loop or out of some. Otherwise None."""
        value, *others = (self.expand(given, phi.parts.type) for given in phi.values)
        if any(other != value for other in others):
            return None
        before = filter(None, map(self._flow.loop_of.get, self._flow.predecessors[phi.block]))
        for loop in {outer for inner in before for outer in inner.enclosing() if phi.block not in outer.blocks}:
            inside = (name for name in value.symbols if (made := self.definition(name)) and made.block in loop.blocks)
            if any(self._scope is None or not self.is_invariant(name) for name in inside):
                return None
            if (own := counter(loop)) in value.symbols:
                if not self.has_steady_trips(loop):
                    return None
                value += value.factor_of(own) * (Polynomial.symbol(f"${loop.header.name}") - Polynomial.symbol(own))
        return value

    def has_steady_trips(self, loop: NaturalLoop) -> bool:
        """Whether an inner loop takes as many trips throughout the scope, so that `k` in `a[k++]` is a counter."""
        exits = self._flow.exits(loop)
        branch = exits[0][0].terminator
        test = self._definitions.get(branch.values[0]) if branch.opcode == "br" and len(exits) == 1 else None
        if self._scope is None or not test or test.opcode != "icmp" or not self._flow.always_runs(branch.block, loop):
            return False
        left, right = (self.expand(operand.value, operand.type) for operand in test.parts.operands)
        return all(map(self.is_invariant, (right - left).symbols - {counter(loop)}))

    def _cannot_wrap(self, phi: Instruction, loop: NaturalLoop, step: Polynomial) -> bool:
        width = bits(phi.parts.type)
        if width >= 64 or (width >= 32 and not self._exact):
            return True
        following = self._definitions.get(phi.values[phi.parts.incoming.index(loop.latches[0].name)])
        while following and following.opcode == "phi" and len(following.values) == 1:  # `row[i + 1]` ends an inner loop
            following = self._definitions.get(following.values[0])
        if following and "nsw" in following.parts.flags and phi.result in following.values:
            return True
        # `for (unsigned i = ...; i < n; i++)` stops before it wraps.
        branch = loop.header.terminator
        test = self._definitions.get(branch.values[0]) if len(branch.targets) == 2 else None
        if not test or test.opcode != "icmp" or step != Polynomial.number(1):
            return False
        stays = branch.targets[0] in (block.name for block in loop.blocks)
        return stays and test.parts.flags[-1] in ("ult", "slt") and test.values[0] == phi.result

    def _compute(self, opcode: str, parts: Parts, kind: str) -> Polynomial | None:
        def operand(at: int) -> Polynomial:
            return self.expand(parts.operands[at].value, parts.operands[at].type)

        if opcode == "getelementptr":
            return self._element(parts)
        if opcode in ("ptrtoint", "ptrtoaddr", "freeze"):
            return operand(0)
        if opcode in ("sext", "zext", "trunc"):
            return operand(0) if self._keeps_value(opcode, parts) else None
        if opcode == "or" and "disjoint" in parts.flags:
            return operand(0) + operand(1)
        if opcode == "xor" and parts.operands[1].value == "-1":
            return Polynomial.number(-1) - operand(0)
        if opcode not in ("add", "sub", "mul", "shl"):
            return None
        if "nsw" not in parts.flags and bits(kind) < (64 if self._exact else 32):
            return None
        if opcode == "shl":
            shift = integer(parts.operands[1].value)
            return None if shift is None or not 0 <= shift < 63 else operand(0).times(1 << shift)
        left, right = operand(0), operand(1)
        return left + right if opcode == "add" else left - right if opcode == "sub" else left * right

    def _keeps_value(self, opcode: str, parts: Parts) -> bool:
        """Whether a cast leaves a value as it is, read as signed, which is how polynomials hold values."""
        source = parts.operands[0]
        if opcode == "sext":
            return bits(source.type) > 1
        if opcode == "trunc":
            return "nsw" in parts.flags or (not self._exact and bits(parts.type) >= 32)
        # A 32-bit value reads the same signed or unsigned in any array of fewer than 2^31 elements.
        return "nneg" in parts.flags or bits(source.type) >= 32

    def _element(self, parts: Parts) -> Polynomial | None:
        pointer, *indices = parts.operands
        if any(operand.type[0] == "<" for operand in parts.operands):
            return None
        total, kind = self.expand(pointer.value, "ptr"), parts.type
        for depth, index in enumerate(indices):
            array = sequence(kind)
            if depth and not array:
                offset, kind = self._layout.member(kind, int(index.value))
                total += Polynomial.number(offset)
                continue
            kind = array[1] if depth and array else kind
            total += self.expand(index.value, index.type).times(self._layout.size(kind))
        return total
