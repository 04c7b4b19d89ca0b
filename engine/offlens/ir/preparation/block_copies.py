"""Writes the user's calls of `memcpy`, `memset` and `std::copy` as loops over words, in the front end's IR.

Between two kernels, such a call would bring its arrays back to the host. As a loop, it can be a kernel too.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path

from offlens.common.places import Place
from offlens.ir.flow import Flow
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.syntax import Block, Function, Instruction, Module

_STEM = "%offlens.block"
_WRITTEN_CALL = re.compile(rb"(std)?(::)?mem(cpy|set)\s*\(")  # the compiler makes the same calls to copy a struct
_STD_COPY = re.compile(r"@_Z(St|NSt3__1)(4copy|6copy_n)[IB]")
_LEAST_BYTES = 4096  # of a call with a constant size


def is_block_loop(header: Block) -> bool:
    return header.name.startswith(_STEM)


def write_as_loops(module: Module, debug: DebugInfo) -> set[Place]:
    """Changes the module in place, and returns where the calls were."""
    defined, places = {function.name: function for function in module.functions}, set[Place]()
    lines_of = cache(lambda file: Path(file).read_bytes().split(b"\n") if Path(file).is_file() else [])
    for function in module.functions:
        if not debug.is_user_function(function) or debug.is_fortran(function):
            continue
        for number, call in enumerate(function.with_opcode("call", "invoke")):
            is_intrinsic = call.callee.startswith(("@llvm.memcpy.", "@llvm.memset."))
            frames = debug.user_frames(call) if is_intrinsic or _STD_COPY.match(call.callee) else ()
            if not frames or not frames[-1].line:
                continue
            place, loop = frames[-1], _Loop(function, call, f"{_STEM}{number}")
            if is_intrinsic:
                line = b"".join(lines_of(place.file)[place.line - 1 : place.line])
                is_done = bool(_WRITTEN_CALL.match(line, place.column - 1)) and loop.replace_intrinsic()
            else:
                is_done = loop.replace_copy(_element_bytes(call.callee, defined))
            if is_done:
                places.add(place)
    return places


def _reached(name: str, defined: dict[str, Function]) -> Iterator[Function]:
    names = [name]
    for function in (defined[own] for own in names if own in defined):
        yield function
        names += {call.callee for call in function.with_opcode("call", "invoke")} - set(names)


def _element_bytes(copy: str, defined: dict[str, Function]) -> int:
    """Returns the size of what a `std::copy` copies, if it only calls `memmove`, and else 0."""
    functions, sizes = list(_reached(copy, defined)), set[int]()
    if any(len(function.blocks) > 1 and Flow(function).loops for function in functions):
        return 0
    for function in functions:
        for move in (call for call in function.with_opcode("call") if call.callee.startswith("@llvm.memmove.")):
            product = function.definitions().get(move.values[2])
            factors = product.values if product and product.opcode == "mul" else []
            sizes.add(next((int(factor) for factor in factors if factor.isdecimal()), 0))
    return sizes.pop() if len(sizes) == 1 else 0


class _Loop:
    """Takes over the work of one call. New values and blocks have names that start with `stem`."""

    def __init__(self, function: Function, call: Instruction, stem: str) -> None:
        self._function, self._call, self._stem = function, call, stem

    def replace_intrinsic(self) -> bool:
        """The call stays for the bytes that fill no word, unless there can be none."""
        call, stem = self._call, self._stem
        (to, source, size, is_volatile), words = call.values, " ".join(call.parts.operands[0].attributes)
        alignment = int(found[1]) if (found := re.search(r"align (\d+)", words)) else 1
        is_fill, word_bytes = "memset" in call.callee, 8 if alignment == 8 else 4
        is_small = size.isdecimal() and int(size) < _LEAST_BYTES
        if alignment < 4 or is_small or is_volatile != "false" or (is_fill and source != "0"):
            return False
        self._insert([], to, "" if is_fill else source, size, word_bytes)
        rest = [
            f"{stem}.left = and i64 {size}, {word_bytes - 1}",
            f"{stem}.done = sub i64 {size}, {stem}.left",
            f"{stem}.to_left = getelementptr i8, ptr {to}, i64 {stem}.done",
            *([] if is_fill else [f"{stem}.from_left = getelementptr i8, ptr {source}, i64 {stem}.done"]),
            f"call void {call.callee}(ptr {stem}.to_left, {'i8 0' if is_fill else f'ptr {stem}.from_left'}, "
            f"i64 {stem}.left, i1 false)",
        ]
        call.block.insert(call, *self._placed([] if self._is_multiple(size, word_bytes) else rest))
        call.block.instructions.remove(call)
        return True

    def _is_multiple(self, size: str, word_bytes: int) -> bool:
        product = self._function.definitions().get(size)
        factors = product.values if product and product.opcode == "mul" else [size]
        return any(factor.isdecimal() and int(factor) % word_bytes == 0 for factor in factors)

    def replace_copy(self, element_bytes: int) -> bool:
        """The call stays, with nothing left to copy, and so gives its result."""
        call, stem = self._call, self._stem
        types = [operand.type for operand in call.parts.operands]
        if not element_bytes or element_bytes % 4 or len(types) != 3 or {types[0], types[2]} != {"ptr"}:
            return False
        first, last, to = call.values
        if types[1] == "ptr":
            ends = [f"{stem}.first = ptrtoint ptr {first} to i64", f"{stem}.last = ptrtoint ptr {last} to i64"]
            texts, nothing = [*ends, f"{stem}.bytes = sub i64 {stem}.last, {stem}.first"], f"ptr {last}, ptr {last}"
        elif types[1] in ("i32", "i64"):
            count = f"sext i32 {last} to i64" if types[1] == "i32" else f"add i64 {last}, 0"
            texts = [f"{stem}.count = {count}", f"{stem}.bytes = mul i64 {stem}.count, {element_bytes}"]
            nothing = f"ptr {first}, {types[1]} 0"
        else:
            return False
        self._insert(texts, to, first, f"{stem}.bytes", 4 if element_bytes % 8 else 8)
        head, _, rest = call.text.partition(f"{call.callee}(")
        text = f"{head}{call.callee}({nothing}, ptr {stem}.end){rest[_closing(rest) + 1 :]}"
        ending = [
            f"{stem}.is_some = icmp sgt i64 {stem}.bytes, 0",
            f"{stem}.copied = select i1 {stem}.is_some, i64 {stem}.bytes, i64 0",
            f"{stem}.end = getelementptr i8, ptr {to}, i64 {stem}.copied",
        ]
        call.block.insert(call, *self._placed(ending), text)
        call.block.instructions.remove(call)
        return True

    def _placed(self, texts: list[str]) -> list[str]:
        return [f"{text}, !dbg {self._call.attachment('dbg')}" for text in texts]

    def _insert(self, preamble: list[str], to: str, source: str, size: str, word_bytes: int) -> None:
        """Puts the loop ahead of the call, in the form that clang gives a `for`. Without `source` it writes zeros."""
        stem, word, entry = self._stem, f"i{8 * word_bytes}", self._function.blocks[0]
        entry.insert(entry.instructions[0], f"{stem}.counter = alloca i64")
        reading = [
            f"{stem}.from = getelementptr inbounds {word}, ptr {source}, i64 {stem}.at",
            f"{stem}.word = load {word}, ptr {stem}.from, align 4",
        ]
        texts = {
            f"{stem}.test": [
                f"{stem}.at = load i64, ptr {stem}.counter",
                f"{stem}.goes_on = icmp slt i64 {stem}.at, {stem}.words",
                f"br i1 {stem}.goes_on, label {stem}.body, label {stem}.after",
            ],
            f"{stem}.body": [
                *(reading if source else []),
                f"{stem}.to = getelementptr inbounds {word}, ptr {to}, i64 {stem}.at",
                f"store {word} {f'{stem}.word' if source else 0}, ptr {stem}.to, align 4",
                f"{stem}.next = add nsw i64 {stem}.at, 1",
                f"store i64 {stem}.next, ptr {stem}.counter",
                f"br label {stem}.test",
            ],
        }
        start = [f"{stem}.words = sdiv i64 {size}, {word_bytes}", f"store i64 0, ptr {stem}.counter"]
        before = self._call.block
        after = self._function.split(self._call, f"{stem}.after")
        blocks = [before, *map(Block, texts)]
        for block, own in zip(blocks, ([*preamble, *start, f"br label {stem}.test"], *texts.values()), strict=True):
            block.instructions += (Instruction(text, block) for text in self._placed(own))
        at = self._function.blocks.index(before)
        self._function.blocks[at : at + 1] = [*blocks, after]


def _closing(text: str) -> int:
    """Returns the position of the parenthesis that closes one which was opened ahead of the text."""
    depths = accumulate((letter == "(") - (letter == ")") for letter in text)
    return next(at for at, depth in enumerate(depths) if depth < 0)
