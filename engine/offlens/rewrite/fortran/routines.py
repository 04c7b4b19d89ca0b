"""Marks the procedures that kernels call, and the variables of modules which those read, as the device's too."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.units import ProgramUnit
from offlens.measured.profile import Compilation
from offlens.rewrite.fortran.dialects import Dialect
from offlens.rewrite.fortran.directives import directives
from offlens.rewrite.fortran.layout import Layout
from offlens.rewrite.fortran.versions import Versions

Layouts = Callable[[Compilation], Layout]
_DECLARED = re.compile(r"(?:declaretarget(?:to)?|declarecreate)\(([^)]*)")


def mark_routines(
    kernels: Sequence[BoundKernel], layouts: Layouts, dialect: Dialect, requirements: Sequence[str] = ()
) -> set[Symbol]:
    """Returns the variables which the kernels name and the device has all the time, by this port or an earlier.

    `requirements` are the directives that each program unit with code for the device must have.
    """
    for owner in _outermost_with_directives(kernels):
        declare(owner, layouts(owner.unit), requirements)
    named = {datum.symbols[0] for bound in kernels for datum in bound.trace.named}
    earlier = {symbol for symbol in named if _is_on_device(symbol, layouts)}
    added = dict.fromkeys(symbol for bound in kernels for symbol in bound.device_globals if symbol not in earlier)
    for module in dict.fromkeys(symbol.home for symbol in added if symbol.home):
        names = (symbol.name for symbol in added if symbol.home is module)
        declare(module, layouts(module.unit), [dialect.global_variables(names)])
    called = ((bound, callee) for bound in kernels for callee in bound.callees)
    for callee in dict.fromkeys(callee for bound, callee in called if callee not in bound.trace.versioned):
        if not _is_marked(callee, layouts(callee.unit), dialect):
            declare(callee, layouts(callee.unit), [dialect.routine])
    sites = ((bound, site) for bound in kernels for site in bound.trace.calls if site.callee.host is None)
    external = (
        (site.caller or bound.procedure, site.callee.name)
        for bound, site in sites
        if site.callee not in bound.trace.versioned
    )
    for caller, name in dict.fromkeys(external):
        is_declared = "external" in kernels[0].region.reader.scope(caller).symbol(name).attributes
        declare(caller, layouts(caller.unit), dialect.external_routine(name, is_declared))
    for bound in kernels:
        _write_versions(bound, layouts, dialect, requirements)
    return {*earlier, *added}


def _outermost_with_directives(kernels: Sequence[BoundKernel]) -> list[ProgramUnit]:
    found = []
    for bound in kernels:
        for owner in (bound.procedure, *bound.callees, *(symbol.home for symbol in bound.device_globals)):
            while owner and owner.host:
                owner = owner.host
            found += [owner] if owner and owner not in found else []
    return found


def _write_versions(bound: BoundKernel, layouts: Layouts, dialect: Dialect, requirements: Sequence[str]) -> None:
    versions = Versions(bound)
    for callee in bound.trace.versioned:
        layout = layouts(callee.unit)
        if any(re.match(r"#\s*if", layout.line(number)) for number in range(callee.head.line, callee.end.line)):
            raise callee.head.refusal(f"`{callee.name}` needs a version for the device, but has an `#if`.")
        marks = [dialect.routine] if callee.host else [*requirements, dialect.routine]
        layout.after(callee.end, ["", *versions.lines(callee, marks)], like=callee.head)
        if callee.host and callee.host.is_module:
            declare(callee.host, layout, [f"public :: {versions.name(callee)}"])


def _is_on_device(symbol: Symbol, layouts: Layouts) -> bool:
    """Returns whether a directive such as `declare target` lists it where it is declared."""
    home = symbol.home
    if home is None:
        return False
    end = next(iter([*home.executed, *(inner.head for inner in home.contained)]), home.end)
    listings = (_DECLARED.match(found.code) for found in directives(layouts(home.unit), home.head.line, end.line))
    names = {name for listing in listings if listing for name in listing[1].split(",")}
    return symbol.name in names or f"/{symbol.common}/" in names


def _is_marked(callee: ProgramUnit, layout: Layout, dialect: Dialect) -> bool:
    is_marked = False
    for found in directives(layout, callee.head.line, callee.end.line):
        if re.match(r"declaretarget|routine", found.code):
            is_marked |= dialect.sentinel.endswith(found.language) and not found.code.startswith("routine(")
        elif not re.match(r"(end|declare)?simd|atomic", found.code):
            reason = f"`{callee.name}` would run on the device, and cannot hold this directive there. Remove it."
            raise found.refusal(callee.unit.file, reason)
    return is_marked


def declare(owner: ProgramUnit, layout: Layout, lines: Sequence[str]) -> None:
    """Adds to the end of a specification part, outside any `#if` that ends there."""
    if not lines:
        return
    ends = [owner.head, *owner.specification]
    last = max(ends, key=lambda written: (written.end_line, written.end_column))
    if not layout.ends_line(last):
        layout.after(last, lines)
        return
    following = [written.line for written in owner.executed[:1]] or [inner.head.line for inner in owner.contained[:1]]
    between = range(last.end_line + 1, min([*following, owner.end.line]))
    number, depth = last.end_line, 0
    for own in between:
        depth += bool(re.match(r"#\s*if", layout.line(own))) - bool(re.match(r"#\s*endif", layout.line(own)))
        if depth < 0:
            number, depth = own, 0
    layout.after_line(number, lines, like=last)
