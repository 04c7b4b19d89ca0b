"""What the statements of a Fortran file say without a compiler: its modules, includes and `do` loops."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from offlens.common.files import digest_of
from offlens.common.places import END_OF_LINE, Place
from offlens.common.source_text import read_source
from offlens.ir.code import Code
from offlens.ir.shape import SourceLoop

_FIXED_SUFFIXES = (".f", ".for", ".f77")
_DO = re.compile(r"(?:\w+\s*:\s*)?do\b\s*(\d*)\s*,?\s*(?:$|while\b|concurrent\b|\w+\s*=)")
_TYPES = "integer|real|complex|logical|character|double|type|dimension|allocatable|pointer|target"
_PROCEDURE = re.compile(r"(?!end)[\w\s()*=,]*?\b(?:program|subroutine|function)\s+(\w+)")


def is_fixed_form(file: str) -> bool:
    return file.lower().endswith(_FIXED_SUFFIXES)


def _lines(file: str) -> list[str]:
    return read_source(file).split("\n")


def _statements(file: str) -> Iterator[tuple[int, int, str, str]]:
    """Yields the line, column, label and first line of each statement, in lower case."""
    is_fixed, goes_on = is_fixed_form(file), False
    for number, line in enumerate(_lines(file), 1):
        code = re.sub(r"""'[^']*'|"[^"]*"|!.*""", "", line).rstrip().lower()
        if not code.strip() or code[0] == "#" or (is_fixed and code[0] in "c*"):
            continue
        if not (goes_on or (is_fixed and re.match(r" {5}[^ 0]", code))):
            for found in re.finditer(r"(?:^|;)\s*(\d*)\s*([^;]*)", code):
                yield number, found.start(2) + 1, found[1].lstrip("0"), found[2].strip()
        goes_on = code.endswith("&") and not is_fixed


def modules(file: str) -> tuple[set[str], set[str]]:
    """Returns the modules that a file defines, and those that it uses."""
    return _modules(file, Path(file).stat().st_mtime_ns)


@cache
def _modules(file: str, modified_ns: int) -> tuple[set[str], set[str]]:
    defined, used = set(), set()
    for *_, text in _statements(file):
        if found := re.fullmatch(r"module\s+(\w+)", text):
            defined.add(found[1])
        elif found := re.match(r"submodule\s*\(\s*(\w+)\s*(?::\s*(\w+))?\s*\)\s*(\w+)", text):
            defined.add(f"{found[1]}:{found[3]}")
            used.add(f"{found[1]}:{found[2]}" if found[2] else found[1])
        elif found := re.match(r"use\b\s*(?:,\s*\w+\s*)?(?:::)?\s*(\w+)", text):
            used.add(found[1])
    return defined, used


def included(file: str) -> list[str]:
    found = (re.match(r"""\s*#?\s*include\s*['"<]([^'">]+)""", line, re.IGNORECASE) for line in _lines(file))
    return [match[1] for match in found if match]


def has_offload_directives(text: str) -> bool:
    return bool(re.search(r"(?im)^\s*[!c*]\$(omp\s+(declare\s+)?target|acc)\b", text))


def is_self_contained(file: str) -> bool:
    """Returns whether it has only external procedures, whose arrays have no descriptors, and opens or reads no file."""
    code = re.sub(r"""'[^'\n]*'|"[^"\n]*"|!.*""", "", read_source(file)).lower()
    declarations = re.findall(rf"(?m)^\s*(?:{_TYPES})\b(?:.*&\s*\n)*.*(?:\n {{5}}\S.*)*", code)
    has_descriptors = any(re.search(r"(?<!:):\s*[,)]|\.\.", text) for text in declarations) or "class" in code
    uses_library = re.search(r"\b(open|close|read|inquire|rewind|flush|get_command\w*|getarg|random_\w+)\b", code)
    writes_file = re.search(r"\bwrite\s*\((?!\s*[*06]\s*[,)])", code)
    ends = sum(bool(re.fullmatch(r"end(\s*(subroutine|function).*)?", text)) for *_, text in _statements(file))
    heads = sum(bool(_PROCEDURE.match(text)) for *_, text in _statements(file))
    is_library = not has_program(file) and not modules(file)[0] and heads >= ends  # a main program needs no head
    return is_library and not (has_descriptors or uses_library or writes_file)


def has_program(file: str) -> bool:
    return any(re.match(r"program\s+\w", text) for *_, text in _statements(file))


def program_name(file: str) -> str:
    return next((found[1] for *_, text in _statements(file) if (found := re.match(r"program\s+(\w+)", text))), "MAIN__")


def scanned_loops(file: str) -> tuple[SourceLoop, ...]:
    """Returns the `do` loops of a file that cannot be compiled, found from its text, so that a survey can time them."""
    loops, running, function = [], list[tuple[Place, str]](), ""
    for line, column, label, text in _statements(file):
        if found := _DO.match(text):
            running.append((Place(file, line, column, function), found[1].lstrip("0")))
        elif found := _PROCEDURE.match(text):
            function = found[1]
        ended = sum(own == label for _, own in running) if label else 0
        for _ in range(min(ended or bool(re.match(r"end\s*do\b", text)), len(running))):
            loops.append(SourceLoop(running.pop()[0], line, END_OF_LINE, 0, True, Code(digest_of(file, line), ())))
    return tuple(loops)


def with_true_end(loop: SourceLoop) -> SourceLoop:
    """Returns the loop with the line on which its text ends.

    Flang places all of a statement on its first line, and nothing on `end do`. GCC places code on the others.
    """
    if not loop.user:
        return loop
    starts, blocks = _extents(loop.start.file)
    start = loop.start.line, loop.start.column
    if start in blocks:
        return replace(loop, end_line=blocks[start])
    at = bisect_right(starts, start if loop.end_line == loop.start.line else (loop.end_line, END_OF_LINE))
    line, column = starts[at] if at < len(starts) else (loop.end_line + 1, 0)
    return replace(loop, end_column=column - 1) if line == loop.end_line else replace(loop, end_line=line - 1)


@cache
def _extents_of(file: str, modified_ns: int) -> tuple[list[tuple[int, int]], dict[tuple[int, int], int]]:
    blocks = {(loop.start.line, loop.start.column): loop.end_line for loop in scanned_loops(file)}
    return [(line, column) for line, column, *_ in _statements(file)], blocks


def _extents(file: str) -> tuple[list[tuple[int, int]], dict[tuple[int, int], int]]:
    return _extents_of(file, Path(file).stat().st_mtime_ns)
