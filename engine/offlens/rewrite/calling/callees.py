"""Settles what becomes of the callees of a whole port, since several kernels may call one function."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path

from offlens.build.flags import is_cxx98
from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Names, Sources
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.updates import Update
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.calling import atomics, extensions
from offlens.rewrite.calling.arguments import Arguments, NoWayError, is_forwarded_by_stand_in
from offlens.rewrite.calling.extensions import Extension, call_opening
from offlens.rewrite.calling.parameters import Parameters, usr
from offlens.rewrite.calling.signatures import CallSite, call_site, calls_in
from offlens.rewrite.edits import Edits
from offlens.rewrite.printing.excerpts import Excerpts, without_comments

_UNCHECKED = "OFFLENS_UNCHECKED "  # lets nvcc instantiate a template for the host's types too


class Liberty(Enum):
    """How far a port changes the user's functions. One that does not compile is made again with less."""

    FULL = "full"
    SOME = "some"  # functions get globals as parameters, and no other change
    NONE = "none"  # each kernel has copies of all that it cannot call as it stands


@dataclass(frozen=True)
class Plan:
    """Lets one kernel call its callees."""

    kernel: BoundKernel
    extensions: dict[str, Extension]  # by `usr`
    copied: list[Callee]  # all the same


class Callees:
    def __init__(self, sources: Sources, kernels: Sequence[BoundKernel], back_end: BackEnd, liberty: Liberty) -> None:
        self._sources, self._kernels, self._back_end, self.liberty = sources, kernels, back_end, liberty
        self._written = {array.cell.key[0] for kernel in kernels for array in kernel.arrays if array.is_written}
        self._plans: list[Plan] = []
        self._adopted: dict[str, Extension] = {}
        self._new_names: dict[str, str] = {}
        called = (callee for kernel in kernels for callee in kernel.trace.callees.values())
        self._as_they_are = {usr(callee.definition) for callee in called if not callee.copied}

    def plan(self, kernel: BoundKernel, stays: Callable[[Node], bool], has_own_types: bool) -> Plan | None:
        """Returns None if the kernel needs copies. A global that `stays` is on the device too."""
        if any(callee.definition.unit.compilation.cxx != kernel.site.cxx for callee in kernel.trace.callees.values()):
            return None
        parameters = Parameters(kernel, self._written, self._is_in_program, has_own_types)
        arguments = Arguments(kernel, parameters, stays, has_own_types)
        try:
            plan = Plan(kernel, arguments.extensions(), arguments.copied)
        except NoWayError:
            return None
        updates = atomics.in_callees(kernel)
        is_bold = any(own.is_template or own.is_made_static for own in plan.extensions.values())
        if self.liberty is not Liberty.FULL and (is_bold or updates or plan.copied):
            return None
        if not all(self._can_be_atomic(update, function) for update, function in updates):
            return None
        if any(callee.definition.holds(update.statement) for callee in plan.copied for update, _ in updates):
            return None
        for key in _called(plan):
            own = plan.extensions.get(key)
            if (own and key in self._as_they_are) or self._adopted.get(key, own) != own:
                return None
        return plan

    def adopt(self, plan: Plan) -> None:
        self._plans.append(plan)
        self._adopted = plan.extensions | self._adopted
        self._as_they_are |= _called(plan).difference(plan.extensions)

    def write(self, edits: Edits) -> set[str]:
        """Changes the functions, once all plans are adopted. Returns the files that then need the port's header."""
        including = self._write_heads(edits) if self._adopted else set()
        for update, function in (found for plan in self._plans for found in atomics.in_callees(plan.kernel)):
            atomics.write(update, self._back_end.needs_cxx, edits)
            if self._back_end.needs_cxx and function.unit.compilation.cxx:
                including.add(function.file)
        for caller in self._adopted.values():
            for call, extension in self._calls(caller.definition):
                text = self._opening(call, extension, [parameter.name for parameter in extension.added])
                edits.splice(call.function.file, _start(call, extension), call.opening, text)
        for code in (code for plan in self._plans for code in _lambdas(plan)):
            for call, extension in self._calls(code):
                if not self._is_forwarded(extension):
                    text = self._opening(call, extension, [parameter.on_host for parameter in extension.added])
                    edits.splice(code.file, _start(call, extension), call.opening, text)
        return including

    def _write_heads(self, edits: Edits) -> set[str]:
        names = Names(word for code in self._code.values() for word in re.findall(r"\w+", decoded(code)))
        marker, including = _UNCHECKED if self._back_end.marks_every_callee else "", set()
        for key, extension in self._adopted.items():
            name = extension.definition.name
            self._new_names[key] = names.fresh(f"{name}_with") if self._has_other_callers(extension) else name
            extensions.write(extension, self._new_names[key], Names(names.taken), marker, edits)
            if extension.is_template and marker:
                including |= {head.declaration.file for head in extension.heads}
        return including

    def change_calls(self, excerpts: Excerpts, code: Node, in_kernel: bool) -> None:
        """Gives the calls in a ported loop, or in a lambda that it calls, their new arguments."""
        if not any(own.holds(code) for plan in self._plans for own in _in_kernel(plan)):
            return
        for call, extension in self._calls(code):
            if in_kernel or not self._is_forwarded(extension):
                arguments = [own.in_kernel if in_kernel else own.on_host for own in extension.added]
                text = self._opening(call, extension, arguments)
                excerpts.change_ending(call.function, _start(call, extension), call.opening, text)

    def call_of(self, function: Node) -> str | None:
        """Returns a call of a member function that was made static, with the members and its own parameters."""
        extension = self._adopted.get(usr(function))
        if extension is None or not extension.is_made_static:
            return None
        arguments = [*(own.name for own in extension.added), *(own.name for own in function.parameters)]
        return f"{self._new_names[usr(function)]}({', '.join(arguments)})"

    def _opening(self, call: CallSite, extension: Extension, arguments: list[str]) -> str:
        return call_opening(call, self._new_names[usr(extension.definition)], arguments)

    def _is_forwarded(self, extension: Extension) -> bool:
        return self._new_names[usr(extension.definition)] != extension.definition.name

    def _calls(self, code: Node) -> Iterator[tuple[CallSite, Extension]]:
        for extension in (own for own in self._adopted.values() if own.definition.name in code.text):
            for named in calls_in(code, extension.definition):
                if not is_forwarded_by_stand_in(named, extension) and (call := call_site(named)):
                    yield call, extension

    def _has_other_callers(self, extension: Extension) -> bool:
        """Whether any code but that of kernels may name it, even in a branch of `#if` or outside the program."""
        definition, unit = extension.definition, extension.definition.unit
        is_local = definition.cursor.linkage.name != "EXTERNAL"
        is_local |= definition.kind == "FUNCTION_DECL" and any(node.name == "main" for node in unit.declarations)
        is_private = definition.cursor.access_specifier.name == "PRIVATE"
        if not is_private and not (
            is_local and all(h.declaration.file == unit.compilation.file for h in extension.heads)
        ):
            return True
        on_device = [own.definition for own in self._adopted.values()]
        for plan in self._plans:
            *outer, innermost = plan.kernel.trace.dimensions
            on_device += (statement for dimension in outer for statement in dimension.before_inner)
            on_device += (innermost.statement.loop_body, *_lambdas(plan))
        calls = {
            (call.function.file, call.name) for code in on_device for call, own in self._calls(code) if own is extension
        }
        files = unit.compilation.reads if definition.cursor.linkage.name != "EXTERNAL" else self._code
        count = sum(len(re.findall(rf"\b{definition.name}\b".encode(), self._code[file])) for file in files)
        return count != len(extension.heads) + len(calls)

    def _can_be_atomic(self, update: Update, function: Node) -> bool:
        """A kernel that may give the function an array of a work-item's own must not get an atomic update."""
        if not atomics.is_compound(update) or function.cursor.specialized_template is not None:
            return False
        place = update.statement.file, update.statement.start
        for kernel in self._kernels:
            is_caller = any(usr(callee.definition) == usr(function) for callee in kernel.trace.callees.values())
            if is_caller and place not in ((own.statement.file, own.statement.start) for own in kernel.atomics):
                return False
        if self._back_end.needs_cxx and function.unit.compilation.cxx and atomics.rounds_first(update):
            return False
        readers = self._sources.reading(function.file)
        if function.unit.compilation.cxx:
            return all(unit.cxx and not is_cxx98(unit.flags) for unit in readers)
        return not self._back_end.needs_cxx or function.file == function.unit.compilation.file

    def _is_in_program(self, pattern: str) -> bool:
        return any(re.search(pattern.encode(), code) for code in self._code.values())

    @cached_property
    def _code(self) -> dict[str, bytes]:
        files = {file for unit in self._sources.program.units for file in unit.reads}
        return {file: without_comments(self._sources.texts.get(file) or Path(file).read_bytes()) for file in files}


def _called(plan: Plan) -> set[str]:
    return {usr(callee.definition) for callee in plan.kernel.trace.callees.values() if callee not in plan.copied}


def _lambdas(plan: Plan) -> list[Node]:
    return [callee.definition for callee in plan.copied if callee.closure]


def _in_kernel(plan: Plan) -> list[Node]:
    return [plan.kernel.site.statement, *(callee.definition for callee in plan.copied)]


def _start(call: CallSite, extension: Extension) -> int:
    """Returns where the new text starts. A function that is made static loses its `this->`."""
    return call.function.start if extension.is_made_static and not call.function.starts_in_macro else call.name
