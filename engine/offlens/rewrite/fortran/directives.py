"""The user's own directives around a kernel: those of OpenMP, and the preprocessor's conditions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import all_written, each_in, last_written, path_to
from offlens.kernel.fortran.text import DIRECTIVE, Written
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.refusal import Refusal
from offlens.rewrite.fortran.layout import Layout

_ON_A_LOOP = r"(parallel)?(do|loop)|simd|target.*(do|distribute|loop)|taskloop|kernelsloop"
_ON_A_BLOCK = r"(parallel|kernels|task)(?!do|loop|wait|yield)|single|master|masked|critical|sections|workshare"
_CONDITIONAL = re.compile(r"#\s*(ifdef|ifndef|if|elif|else|endif)\b\s*(.*?)\s*(?:/\*.*)?$")


@dataclass(frozen=True)
class Directive:
    lines: range
    language: str
    code: str  # in lower case and without blanks

    def refusal(self, file: str, reason: str) -> Refusal:
        return Refusal(file, self.lines.start, reason, outline=False)


def directives(layout: Layout, first: int, last: int) -> list[Directive]:
    found: list[Directive] = []
    goes_on = False
    for number in range(first, last + 1):
        if not (line := DIRECTIVE.match(layout.line(number))):
            continue
        text = line[2].partition("!")[0].lower()
        is_continued = text[:1] not in (" ", "\t", "0") if layout.is_fixed else goes_on
        code, goes_on = "".join(text[layout.is_fixed :].replace("&", "").split()), text.rstrip().endswith("&")
        if is_continued and found:
            found[-1] = Directive(range(found[-1].lines.start, number + 1), found[-1].language, found[-1].code + code)
        else:
            found.append(Directive(range(number, number + 1), line[1].lower(), code))
    return found


def give_way(bound: BoundKernel, layout: Layout, sentinel: str) -> tuple[list[str], list[str]]:
    """Removes the loop's own `parallel do`, `do` and `simd`, and returns the lines that take their place around it.

    Within a parallel region, one thread launches the kernel. Any other directive that concerns the loop is refused.
    """
    procedure, first, last = bound.procedure, bound.first, bound.last
    own = _ahead_of(first, procedure, layout)
    has_omp_do = is_shared_out(bound, layout)
    if "-fopenmp" in procedure.unit.flags:
        _check_around(bound, layout, own)
    if has_omp_do and sentinel != "!$omp" and "-fopenmp" in procedure.unit.flags:
        raise first.refusal("The loop is in a parallel region of OpenMP, which cannot hold OpenACC. Port to OpenMP.")
    removed = []
    for inner in directives(layout, first.line, last.end_line):
        if inner.language != "omp" or not re.match(r"(end)?simd|atomic(update)?$", inner.code):
            raise inner.refusal(first.file, "A kernel cannot hold this directive. Remove it.")
        removed.append(inner)
    if own:
        if own.language != "omp" or re.search(r"ordered|copyin|^target", own.code):
            raise own.refusal(first.file, "What this directive asks for is not ported. Remove it.")
        following = (*procedure.executed, procedure.end)[procedure.executed.index(last) + 1]
        closing = directives(layout, last.end_line, following.line)[:1]
        removed += (own, *(found for found in closing if re.match(f"end({_ON_A_LOOP})", found.code)))
    for number in (number for found in removed for number in found.lines):
        layout.remove_line(number)
    return (["!$omp barrier", "!$omp single"], ["!$omp end single"]) if has_omp_do else ([], [])


def is_shared_out(bound: BoundKernel, layout: Layout) -> bool:
    """Returns whether the loop has an `omp do`, for the threads of a region around it."""
    own = _ahead_of(bound.first, bound.procedure, layout)
    return bool(own and own.code.startswith("do"))


def _ahead_of(written: Written, procedure: ProgramUnit, layout: Layout) -> Directive | None:
    """Returns the directive that belongs to a loop."""
    statements = [procedure.head, *procedure.specification, *procedure.executed]
    found = directives(layout, statements[max(statements.index(written) - 1, 0)].end_line, written.line)
    return found[-1] if found and re.match(_ON_A_LOOP, found[-1].code) else None


def _check_around(bound: BoundKernel, layout: Layout, own: Directive | None) -> None:
    procedure, file, opened = bound.procedure, bound.first.file, []
    for found in directives(layout, procedure.head.line, bound.first.line):
        if re.match(_ON_A_BLOCK, found.code):
            opened.append(found)
        elif opened and re.match(f"end({_ON_A_BLOCK})", found.code):
            opened.pop()
    if own and own.code.startswith("do") and opened and opened[-1].code.startswith("parallel"):
        opened.pop()
    for outer in path_to(bound.region.statement, bound.region.reader.body(procedure))[:-1]:
        opened += filter(None, [_ahead_of(outer.written, procedure, layout)])
    if opened:
        reason = "The loop is inside this directive's construct, so several threads might launch it. Move it out."
        raise opened[-1].refusal(file, reason)


def check_dormant(procedure: ProgramUnit, layout: Layout, kernels: Sequence[BoundKernel]) -> None:
    """In a file that is built without OpenMP, the port's `-fopenmp` brings the user's own directives to life.

    A `parallel do` does as its author meant. Other files stay serial, though, so no region may reach into them.
    """
    if "-fopenmp" in procedure.unit.flags:
        return
    own = [bound for bound in kernels if bound.procedure is procedure]
    removed = [_ahead_of(bound.first, procedure, layout) for bound in own]
    for found in directives(layout, procedure.head.line, procedure.end.line):
        if found.language != "omp" or not found.code.startswith("parallel") or found in removed:
            continue
        last_line = end_of(found, procedure, layout, kernels[0].region.reader)
        inside = [written for written in procedure.executed if found.lines.start < written.line <= last_line]
        shared_out = (bound.first for bound, ahead in zip(own, removed, strict=True) if not ahead)
        if any(re.search(r"(^|\))call", written.code) for written in inside) or set(inside).intersection(shared_out):
            raise found.refusal(
                procedure.unit.file,
                "The program is built without OpenMP, and the port would switch this region on. Build and analyse it "
                "with -fopenmp, or port to OpenACC.",
            )


def end_of(opening: Directive, procedure: ProgramUnit, layout: Layout, reader: Reader) -> int:
    if re.match(_ON_A_LOOP, opening.code):
        following = (own for own in each_in(reader.body(procedure)) if own.written.line > opening.lines.start)
        return next((last_written(loop).end_line for loop in following), procedure.end.line)
    later = directives(layout, opening.lines.stop, procedure.end.line)
    return next((own.lines.start for own in later if re.match("endparallel(?!do)", own.code)), procedure.end.line)


def conditions_as_built(bound: BoundKernel, layout: Layout) -> str:
    """Returns the condition under which the preprocessor keeps of the kernel what it kept in the analysed build."""
    kept = {written.line for written in all_written(bound.region.statement)}
    conditions, groups = list[str](), list[list[tuple[int, str]]]()
    for number in range(bound.first.line, bound.last.end_line + 1):
        found = _CONDITIONAL.match(layout.line(number))
        if found is None:
            continue
        keyword, text = found.groups()
        if keyword.startswith("if"):
            groups.append([])
        elif not groups:
            break
        test = {"ifdef": f"defined({text})", "ifndef": f"!defined({text})", "else": ""}.get(keyword, f"({text})")
        groups[-1].append((number, test))
        if keyword == "endif":
            conditions += _of_group(groups.pop(), kept)
    else:
        if not groups:
            return " && ".join(dict.fromkeys(conditions))
    raise bound.first.refusal("An `#if` is partly inside the loop and partly outside. Put it wholly on one side.")


def _of_group(group: list[tuple[int, str]], kept: set[int]) -> list[str]:
    conditions: list[str] = []
    for (start, test), (end, _) in zip(group, group[1:], strict=False):
        if any(start < line < end for line in kept):
            return [*conditions, test] if test else conditions
        if test:
            conditions.append(f"!{test}".removeprefix("!!"))
    return conditions
