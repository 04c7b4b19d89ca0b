"""Collects the code that an instrumenter adds to a function, and puts it in all at once."""

from collections import defaultdict

from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.text.layout import bits
from offlens.ir.text.syntax import Block, Instruction, Operand
from offlens.polyhedra.polynomial import Polynomial


class Editor:
    """Code for one position appears in the order in which it was added."""

    def __init__(self, facts: FunctionFacts) -> None:
        self._facts = facts
        self._before: dict[Instruction, list[str]] = defaultdict(list)
        self._variables: list[str] = []
        self._names = 0
        self.called: dict[str, str] = {}  # the declaration of each function that the new code calls

    def _name(self) -> str:
        self._names += 1
        return f"%offlens.{self._names}"

    def variable(self, words: int) -> str:
        """A typed pointer to a new local variable."""
        name = self._name()
        self._variables.append(f"{name} = alloca [{words} x i64], align 8")
        return f"ptr {name}"

    def compute(self, before: Instruction, kind: str, text: str) -> str:
        """Adds an instruction and returns its typed result."""
        name = self._name()
        self._before[before].append(f"{name} = {text}")
        return f"{kind} {name}"

    def call(self, before: Instruction, callee: str, *arguments: str | int, returns: str = "void") -> str:
        """Adds a call, and returns its typed result if it has one. Arguments are typed values, or integers."""
        typed = [f"i64 {argument}" if isinstance(argument, int) else argument for argument in arguments]
        self.called[callee] = (
            f"declare {returns} @{callee}({', '.join(argument.partition(' ')[0] for argument in typed)})"
        )
        text = f"call {returns} @{callee}({', '.join(typed)})"
        if returns != "void":
            return self.compute(before, returns, text)
        self._before[before].append(text)
        return ""

    def word(self, before: Instruction, operand: Operand, extension: str = "zext") -> str:
        """An integer as a typed 64-bit value."""
        typed, width = f"{operand.type} {operand.value}", bits(operand.type)
        if width == 64:
            return typed
        return self.compute(before, "i64", f"{extension if width < 64 else 'trunc'} {typed} to i64")

    def as_word(self, before: Instruction, operand: Operand) -> str:
        """The bits of a scalar as a typed 64-bit value, or nothing if they do not fit."""
        kind, value = operand.type, operand.value
        if kind == "ptr":
            return self.compute(before, "i64", f"ptrtoint ptr {value} to i64")
        if kind in ("float", "double"):
            kind = "i32" if kind == "float" else "i64"
            value = self.compute(before, kind, f"bitcast {operand.type} {value} to {kind}").partition(" ")[2]
        return self.word(before, Operand(kind, value)) if kind[:1] == "i" and bits(kind) <= 64 else ""

    def evaluate(self, before: Instruction, polynomial: Polynomial, types: dict[str, str]) -> str:
        total = f"i64 {polynomial.constant}"
        for monomial, factor in polynomial.varying.terms:
            term = f"i64 {factor}"
            for name in monomial:
                value = self.word(before, Operand(types[name], name), "sext")
                term = self.compute(before, "i64", f"mul {value}, {term[4:]}")
            total = self.compute(before, "i64", f"add {term}, {total[4:]}")
        return total

    def start_of_life(self, birth: Instruction, entry: Instruction) -> Instruction:
        """The first position, not before the function's entry code, at which a local variable exists."""
        own = birth.block.instructions
        at = own.index(birth) + 1
        return own[max(at, own.index(entry)) if entry.block is birth.block else at]

    def size_of(self, before: Instruction, alloca: Instruction) -> str:
        count = self.word(before, alloca.parts.operands[0]) if alloca.values else "i64 1"
        return self.compute(before, "i64", f"mul {count}, {self._facts.unit.layout.size(alloca.parts.type)}")

    def end_of(self, block: Block) -> Instruction:
        """The last position of a block that is reached whenever the block is: in front of its call, if any."""
        calls = (instruction for instruction in block.instructions[-2:] if self._facts.unit.is_real_call(instruction))
        return next(calls, block.terminator)

    def apply(self, removed: set[Instruction]) -> None:
        entry = self._facts.function.blocks[0]
        for block in self._facts.function.blocks:
            rebuilt = [Instruction(text, block) for text in self._variables] if block is entry else []
            for instruction in block.instructions:
                rebuilt += [Instruction(text, block) for text in self._before.get(instruction, ())]
                if instruction not in removed:
                    rebuilt.append(instruction)
            block.instructions = rebuilt
