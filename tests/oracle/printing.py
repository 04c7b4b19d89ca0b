"""Nests as programs that run each of them once, for its input. A loop's line ends in its label."""

import re
from itertools import count

from oracle.nests import KEYS, Loop

_BELOW, _ABOVE = 400, 800  # the elements that an array has around its origin
_KEPT = 16  # arrays. With `keeps_values`, each value is also stored apart, so that no optimiser can drop a read


class Source:
    def __init__(self, keeps_values):
        self._keeps_values = keeps_values
        self.lines, self.line_of = [], {}  # the second by the label of a loop, or of a statement's assignment
        self._numbers = count()

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"

    def add(self, *lines, label=None):
        self.lines += lines
        if label:
            self.line_of[label] = len(self.lines)

    def add_loop(self, loop):
        self.add(self.head(loop), label=loop.label)
        for position, part in enumerate(loop.body):
            if isinstance(part, Loop):
                self.add_loop(part)
            else:
                value = " + ".join([*(f"1.5 * {read}" for read in part.reads), f"e[{loop.counter} + {position}]"])
                kept = f"kept{next(self._numbers) % _KEPT}"
                kept += "[i * 10 + j]" if loop.counter == "j" else "[i * 10]"
                self.add_statement(part, value, kept if self._keeps_values else None)
        self.add(self.closing)


class CSource(Source):
    closing = "}"

    def __init__(self, nests, keeps_values=True):
        super().__init__(keeps_values)
        for array in "abcdew":
            self.add(f"double {array.upper()}[{_BELOW + _ABOVE}];", f"#define {array} ({array.upper()} + {_BELOW})")
        self.add(f"double g[{KEYS}][{KEYS}], result;", *(f"double kept{number}[100];" for number in range(_KEPT)))
        calls = []
        for nest, given in nests:
            parameters = "int n, int m, int k, double *p, double *q, const int *keys"
            self.add(f"__attribute__((noinline)) void {nest.label}({parameters}) {{", "double s = result, t = e[0];")
            self.add_loop(nest)
            self.add("result = s + t; }", f"int keys_{nest.label}[] = {{{', '.join(map(str, given.keys))}}};")
            pointers = ", ".join(f"{array} + {offset}" for array, offset in (given.p, given.q))
            calls.append(f"{nest.label}({given.n}, {given.m}, {given.k}, {pointers}, keys_{nest.label});")
        self.add("int main(void) {", *calls, "}")

    def head(self, loop):
        name = loop.counter
        if loop.step > 0:
            control = f"{name} = {loop.first}; {name} {loop.test} {loop.end}; {name} += {loop.step}"
        else:
            control = f"{name} = {loop.end} - 1; {name} >= {loop.first}; {name}--"
        return f"for (int {control}) {{ // @{loop.label}"

    def add_statement(self, statement, value, kept):
        assignment = f"{statement.target} {statement.operator}="
        text = f"{{ double v = {value}; {kept} = v; {assignment} v; }}" if kept else f"{assignment} {value};"
        self.add(f"if ({statement.condition}) {text}" if statement.condition else text, label=statement.label)


class FortranSource(Source):
    """The language forbids its arguments to overlap, so an input must not alias them."""

    closing = "end do"

    def __init__(self, nests, keeps_values=True):
        super().__init__(keeps_values)
        bounds = f"(-{_BELOW}:{_ABOVE - 1})"
        self.add("module nests", "implicit none", f"real(8), dimension{bounds} :: a, b, c, d, e")
        self.add(f"real(8) :: g(0:{KEYS - 1}, 0:{KEYS - 1}), s, t")
        self.add(*(f"real(8) :: kept{number}(0:99)" for number in range(_KEPT)), "contains")
        calls = []
        for nest, given in nests:
            self.add(f"subroutine {nest.label}(n, m, k, p, q, keys)", f"integer :: n, m, k, keys(0:{KEYS - 1}), i, j")
            self.add(f"real(8) :: p{bounds}, q{bounds}, w(-1:{KEYS}), v")
            self.add_loop(nest)
            self.add("end subroutine")
            calls.append(f"call {nest.label}({given.n}, {given.m}, {given.k}, c, d, {list(given.keys)})")
        self.add("end module", "program main", "use nests", *calls, "end program")

    def head(self, loop):
        last = f"{loop.end} - 1"
        bounds = f"{loop.first}, {last}" if loop.step > 0 else f"{last}, {loop.first}"
        step = "" if loop.step == 1 else f", {loop.step}"
        return f"do {loop.counter} = {_in_fortran(bounds)}{step} ! @{loop.label}"

    def add_statement(self, statement, value, kept):
        target = _in_fortran(statement.target)
        if statement.condition:
            self.add(f"if ({_in_fortran(statement.condition)}) then")
        self.add(f"v = {_in_fortran(value)}")
        if kept:
            self.add(f"{_in_fortran(kept)} = v")
        source = f"{target} {statement.operator} v" if statement.operator else "v"
        self.add(f"{target} = {source}", label=statement.label)
        if statement.condition:
            self.add("end if")


def _in_fortran(expression):
    expression = re.sub(r"(\w+(?:\[[^\]]*\])?) % (\d)", r"mod(\1, \2)", expression)
    return expression.replace("][", ", ").replace("[", "(").replace("]", ")").replace("+ -", "- ")
