"""Directives that belong to the loop after them, and so cannot stand ahead of its port.

They may be under `#if`. Which of them this build compiles decides what the loop means. All of them, with their
conditions, make way for the port, so that the other configurations still build.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import LOOPS, Node

_OF_LOOP = re.compile(
    r"omp (parallel |(target )?(teams )?distribute (parallel )?|target (parallel |teams )?)?(for|simd|loop|taskloop)\b"
    r"|omp (target )?(teams )?distribute\b|acc (parallel|kernels|serial|loop)\b"
    r"|GCC (ivdep|unroll|novector)|clang loop|(no)?unroll|ivdep|(no)?vector|simd|loop_count"
)
# These only open the threads that a loop's directive right after them uses.
_BARRIER, _PRIMARY = "#pragma omp barrier", "#pragma omp master"
_OPENS_THREADS = re.compile(r"omp (parallel|teams|target(?! (data|enter|exit|update)))\b")
_STANDS_ALONE = re.compile(r"omp (barrier|flush|taskwait|taskyield|threadprivate|declare|target (enter|exit|update))\b")
_COMMENT = re.compile(rb'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_LINE = re.compile(rb"(?:.*\\\r?\n)*.*\n?")
_OPERATOR = re.compile(r'_Pragma ?\( ?"([^"]*)" ?\)')
_REACH_BYTES = 4000


@dataclass(frozen=True)
class _Line:
    start: int
    text: str  # without comments, and with single blanks
    pragma: str  # what follows `#pragma`
    is_compiled: bool

    @property
    def keyword(self) -> str:
        """Of a conditional directive."""
        found = re.match(r"# ?(if|el|endif)", self.text)
        return found[1] if found else ""


def _pragma_in(node: Node, text: str) -> str:
    """Returns what a line gives as a pragma: by `#pragma`, by `_Pragma`, or by a macro that is one."""
    if found := re.fullmatch(r"# ?pragma (.*)", text) or _OPERATOR.fullmatch(text):
        return found[1]
    used = re.fullmatch(r"(\w+)(?: ?\((.*)\))?", text)
    if not used or used[1] not in node.unit.macros:
        return ""
    definition = re.compile(rb"#[ \t]*define[ \t]+%b\b((?:.*\\\r?\n)*.*)" % used[1].encode())
    for file in node.unit.compilation.reads:
        for body in map(decoded, definition.findall(node.unit.data(file))):
            if found := _OPERATOR.search(body):
                return found[1]
            if "pragma" in body.lower() and used[2]:  # it makes a string of its argument
                return used[2] if _OF_LOOP.match(used[2]) or used[2].startswith("omp ") else f"omp {used[2]}"
    return ""


def _lines_above(node: Node) -> Iterator[_Line]:
    """Yields the lines that are not blank, nearest first, if the statement starts its own."""
    data = node.unit.data(node.file)
    first = data.rfind(b"\n", 0, max(0, node.start - _REACH_BYTES)) + 1
    code = _COMMENT.sub(lambda found: found[1] or b" " * len(found[0]), data[first : node.start])
    for found in reversed(list(_LINE.finditer(code))):
        if text := " ".join(decoded(found[0]).replace("\\", " ").split()):
            start = first + found.start()
            is_compiled = not node.unit.is_skipped(node.file, start + len(found[0]) - len(found[0].lstrip()))
            yield _Line(start, text, _pragma_in(node, text), is_compiled)


def _directives_above(node: Node) -> Iterator[_Line]:
    """Yields the pragmas and conditions up to the code ahead of a statement, and what those conditions leave out."""
    for line in _lines_above(node):
        if not (line.pragma or line.keyword or not line.is_compiled):
            return
        yield line


def _own_lines(loop: Node) -> list[_Line]:
    """Returns a loop's pragmas with the whole conditions around them, in the order of the file."""
    lines: list[_Line] = []
    depth = whole = 0
    for line in _directives_above(loop) if loop.kind in LOOPS else ():
        shares_out = any(earlier.pragma.startswith("omp") for earlier in lines)
        is_own = _OF_LOOP.match(line.pragma) or (shares_out and _OPENS_THREADS.match(line.pragma))
        if not (is_own or line.keyword) or (line.keyword in ("if", "el") and not depth):
            break
        lines.append(line)
        depth += (line.keyword == "endif") - (line.keyword == "if")
        if not depth and any(own.pragma for own in lines[whole:]):
            whole = len(lines)
    if any(line.pragma for line in lines[whole:]):
        raise loop.refusal("The loop's pragma shares its `#if` with other code. Give it an `#if` of its own.", False)
    return lines[:whole][::-1]


def pragma_start(node: Node) -> int | None:
    """Returns the offset of the first line that belongs to a loop, if any stands ahead of it."""
    return next((line.start for line in _own_lines(node)), None)


def _as_one(pragmas: list[str]) -> str:
    """`omp parallel` with `omp for` after it gives `parallel for`."""
    words = [pragma.removeprefix("omp ") for pragma in pragmas]
    if len(words) > 1 and words[0].startswith("parallel") and words[1].startswith("for"):
        return " ".join(["parallel", *words[1:], words[0].removeprefix("parallel")]).strip()
    return " ".join(words)


def directive_above(node: Node) -> str:
    """Returns what follows `#pragma omp` ahead of a statement, unless `#if` leaves that out of this build."""
    if not node.kind.endswith("_STMT") or (node.parent and node.parent.start >= node.start):
        return ""
    pragmas = [line.pragma for line in _directives_above(node) if line.is_compiled and line.pragma.startswith("omp ")]
    return _as_one([pragma for pragma in reversed(pragmas) if not _STANDS_ALONE.match(pragma)])


def is_under_other_directive(loop: Node) -> bool:
    """Whether a directive that stays, such as `omp single`, applies to the one statement in the loop's place."""
    start = pragma_start(loop) or loop.start
    ahead = (line.pragma for line in _directives_above(loop) if line.start < start)
    return any(pragma.startswith(("omp ", "acc ")) and not _STANDS_ALONE.match(pragma) for pragma in ahead)


def for_one_thread(loop: Node) -> tuple[list[str], list[str]]:
    """Returns the directives before and after the port of an `omp for`, under that one's conditions.

    The first barrier is for earlier `nowait` loops, whose results each thread could count on for its own share.
    The primary thread launches, since on the host LLVM 19 gets a kernel's results wrong if another does.
    For any other loop, the lists are empty.
    """
    found, has_own_threads = [], False
    for line in _own_lines(loop):
        if line.keyword:
            found.append(line.text)
        elif re.match(r"omp for\b", line.pragma) and not has_own_threads:
            found += [_BARRIER, _PRIMARY]
        has_own_threads = bool(_OPENS_THREADS.match(line.pragma))
    return (found, [line for line in found if line != _PRIMARY]) if _PRIMARY in found else ([], [])


def is_offloaded_elsewhere(loop: Node) -> bool:
    """Whether a configuration other than this one runs the loop on a device already."""
    return any(re.match("omp target|acc ", line.pragma) for line in _own_lines(loop) if not line.is_compiled)


def privatised(loop: Node) -> set[str]:
    """The variables that keep their values from before a loop under `omp parallel for`."""
    text = directive_above(loop) if "-fopenmp" in loop.unit.compilation.flags else ""
    clauses = re.findall(r"\b(first|last|)private\s*\(([^)]*)", text)
    own, last = (
        {n for kind, listed in clauses if (kind == "last") == wanted for n in re.findall(r"\w+", listed)}
        for wanted in (False, True)
    )
    return own - last
