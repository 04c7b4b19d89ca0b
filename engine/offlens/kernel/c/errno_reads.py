"""Whether the program may read what a loop's math functions leave in `errno`. On a device they leave nothing.

The search goes back from each read, through its function and then through the callers. It ends well at `errno = 0`,
or at the call whose failure the read reports:

    FILE *file = fopen(name, "r");
    if (!file) perror(name);
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from offlens.kernel.c import library
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import FUNCTIONS, IDENTIFIER, LOOPS, Node

_READERS = ("__errno_location", "perror", "err", "warn")
_MENTION = re.compile(rb"\b(errno|perror)\b|<err\.h>")
_WITHOUT_ERRNO = frozenset({"-fno-math-errno", "-ffast-math", "-Ofast"})
_CAN_FAIL = re.compile(
    r"f?(re|d)?open(64|dir)?|p?[fp]?(read|write|close)|f(gets|puts|putc|flush|seeko?|tello?|scanf|printf|error)|getline"
    r"|[mc]alloc|realloc|aligned_alloc|memalign|strdup|m(un)?map|[fl]?stat|lseek|mkdir|chdir|getcwd|remove|rename|unlink"
    r"|creat|access|pipe|fork|popen|system|tmpfile|mkstemp|ftruncate|gettimeofday|clock_gettime|[io]?fstream|is_open"
)
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)


def check_kernel(sources: Sources, kernel: BoundKernel) -> None:
    """Refuses a kernel whose effect on `errno` the program may see."""
    site = kernel.site
    if not _WITHOUT_ERRNO.isdisjoint(site.unit.compilation.flags) or not _mentions_errno(sources):
        return
    code = (site.statement, *(callee.definition for callee in kernel.trace.callees.values()))
    calls = (node for piece in code for node in piece.walk() if node.kind == "CALL_EXPR")
    setters = (call for call in calls if library.may_set_errno(call.name) and call.target and call.target.is_system)
    if not (setter := next(setters, None)):
        return
    if read := read_after(sources, site.statement, site.function):
        place = f"{os.path.basename(read.file)}:{read.line}"
        raise setter.refusal(
            f"`{setter.name}` can set `errno`, which it does not on a GPU, and {place} may read that. "
            "Test the result with `isfinite` instead, or set `errno = 0` after the loop."
        )


def read_after(sources: Sources, loop: Node, function: Node) -> Node | None:
    """Returns a read of `errno` that may see what a loop in this function has left there."""
    program = _program(sources)
    return next(filter(_Search(program, loop, function).follows_loop, program.reads), None)


@lru_cache(maxsize=1)
def _mentions_errno(sources: Sources) -> bool:
    for file in {file for unit in sources.program.units if not unit.fortran for file in unit.reads}:
        with open(file, "rb") as opened:
            if _MENTION.search(text := opened.read()) and b"#define OFFLENS_" not in text:
                return True
    return False


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _NOT_CODE.sub(" ", text)))


class _Program:
    """Who calls whom, by name. A macro counts as a function."""

    def __init__(self, sources: Sources) -> None:
        self.functions: dict[tuple[str, int], Node] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self.uncalled: set[str] = set()  # names that somewhere stand without arguments
        for unit in (sources.unit(own) for own in sources.program.units if not own.fortran):
            for name, definitions in unit.macros.items():
                self._note(name, " ".join(token for macro in definitions for token in macro.tokens))
            for node in unit.declarations:
                is_code = node.kind in (*FUNCTIONS, "FUNCTION_TEMPLATE", "CLASS_TEMPLATE", "VAR_DECL")
                if is_code and (node.file, node.start) not in self.functions and node.cursor.is_definition():
                    self.functions[node.file, node.start] = node
                    self._note(node.name, node.text)
        self.failing = self.users_of(word for word in self._users if _CAN_FAIL.fullmatch(word))
        mentioning = self._naming(self.users_of(("errno", *_READERS)))
        calls = (node for function in mentioning for node in function.walk() if node.kind == "CALL_EXPR")
        self.reads = [
            call
            for call in calls
            if call.name in _READERS and call.target and call.target.is_system and not _assignment_to(call)
        ]

    def _note(self, name: str, text: str) -> None:
        for word in _words(text):
            self._users[word].add(name)
        code = _NOT_CODE.sub(" ", text)
        self.uncalled |= {
            word[0] for word in IDENTIFIER.finditer(code) if not re.match(r"\s*[(<]", code[word.end() :][:9])
        }

    def users_of(self, names: Iterable[str]) -> set[str]:
        """Returns the names, and those of all that use them, directly or not."""
        found = set(waiting := list(names))
        for name in waiting:
            waiting += self._users.get(name, set()) - found
            found |= self._users.get(name, set())
        return found

    def _naming(self, names: set[str]) -> list[Node]:
        """Returns the functions of these names, but for those of an earlier port's header."""
        named = (node for node in self.functions.values() if node.name in names)
        return [node for node in named if not node.name.startswith("offlens_")]

    def calls_of(self, name: str) -> list[Node]:
        users = self._naming(self.users_of([name]))
        return [node for user in users for node in user.walk() if node.kind == "CALL_EXPR" and node.name == name]

    def is_called_unseen(self, function: Node) -> bool:
        """Whether it may run where the text does not name it."""
        is_plain = function.kind in ("FUNCTION_DECL", "FUNCTION_TEMPLATE", "CXX_METHOD")
        is_virtual = function.kind == "CXX_METHOD" and function.cursor.is_virtual_method()
        return not is_plain or is_virtual or function.name.startswith("operator") or function.name in self.uncalled


@lru_cache(maxsize=1)
def _program(sources: Sources) -> _Program:
    return _Program(sources)


class _Search:
    def __init__(self, program: _Program, loop: Node, function: Node) -> None:
        self._program, self._loop = program, loop
        self._runners = program.users_of([function.name])
        runners = [function, *(node for node in program.functions.values() if node.name in self._runners)]
        is_in_lambda = any(outer.kind == "LAMBDA_EXPR" for outer in loop.ancestors())
        self._runs_unseen = is_in_lambda or any(map(program.is_called_unseen, runners))
        self._seen: set[Node] = set()

    def follows_loop(self, node: Node) -> bool:
        """Whether the loop may be the last thing to set `errno` before this point."""
        if node in self._seen:
            return False
        self._seen.add(node)
        tested: set[str] = set()  # the words in the conditions under which the point is reached
        for outer in node.ancestors():
            if outer.kind == "LAMBDA_EXPR":
                return True
            for earlier in _ahead_of(node, outer):
                if earlier.kind == "LABEL_STMT" and self._follows_through(earlier):
                    return True
                if _is_test_of(earlier, outer):
                    tested |= _words(earlier.text)
                if self._may_run_loop(earlier):
                    return True
                if earlier.kind in ("RETURN_STMT", "GOTO_STMT") or self._sets_errno(earlier, tested):
                    return False
            if outer.kind in LOOPS and self._may_run_loop(outer):
                return True
            if outer.kind == "LABEL_STMT" and self._follows_through(outer):
                return True
            node = outer
        if node.name == "main":
            return self._runs_unseen
        return self._program.is_called_unseen(node) or any(map(self.follows_loop, self._program.calls_of(node.name)))

    def _follows_through(self, label: Node) -> bool:
        *_, function = label.ancestors()
        jumps = (node for node in function.walk() if node.kind == "GOTO_STMT" and node.children[0].name == label.name)
        return any(map(self.follows_loop, jumps))

    def _may_run_loop(self, code: Node) -> bool:
        if code.holds(self._loop) or not self._runners.isdisjoint(_words(code.text)):
            return True
        calls = (node for node in code.walk() if node.kind == "CALL_EXPR") if self._runs_unseen else ()
        return any(not (call.target and call.target.is_system) for call in calls)

    def _sets_errno(self, code: Node, tested: set[str]) -> bool:
        """Whether it resets `errno`, or makes a call that can fail and whose outcome is tested."""
        if code.kind.endswith("_STMT") and code.kind != "DECL_STMT":
            return False
        calls = [node for node in code.walk() if node.kind == "CALL_EXPR"]
        if any(call.name == "__errno_location" and _assignment_to(call) is code.bare for call in calls):
            return True
        words = _words(code.text)
        outcome = re.match(r"[^=(]*", code.text)  # `f = fopen(...)`, `ifstream in(...)` or `in.open(...)`
        is_tested = words <= tested or bool(outcome and tested & _words(outcome[0]))
        return is_tested and not words.isdisjoint(self._program.failing)


def _assignment_to(location: Node) -> Node | None:
    """Returns `errno = x`, if the call for the variable's address stands on its left."""
    node = location
    for outer in location.ancestors():
        if outer.kind not in ("UNARY_OPERATOR", "PAREN_EXPR", "UNEXPOSED_EXPR"):
            is_assigned = outer.kind == "BINARY_OPERATOR" and outer.operator == "=" and outer.parts[0] is node
            return outer if is_assigned else None
        node = outer
    return None


def _is_test_of(part: Node, whole: Node) -> bool:
    is_logical = whole.kind == "BINARY_OPERATOR" and whole.operator in ("&&", "||")
    return whole.kind == "IF_STMT" or (
        part is whole.children[0] and (is_logical or whole.kind == "CONDITIONAL_OPERATOR")
    )


def _ahead_of(part: Node, whole: Node) -> Iterator[Node]:
    """Yields the parts that have run when this one is reached, nearest first."""
    earlier = whole.children[: whole.children.index(part)]
    if whole.kind == "IF_STMT":
        is_else = part is whole.children[-1] and bool(earlier) and _follows_else(part, earlier[-1])
        earlier = earlier[:-1] if is_else else earlier
    if whole.parent and whole.parent.kind == "SWITCH_STMT":  # any case may be the first, so none counts as a reset
        earlier = [whole] if earlier else []
    return (node for node in reversed(earlier) if node.kind.endswith("_STMT") or node.cursor.kind.is_expression())


def _follows_else(part: Node, previous: Node) -> bool:
    return "else" in _words(part.unit.text(part.file, previous.end, part.start))
