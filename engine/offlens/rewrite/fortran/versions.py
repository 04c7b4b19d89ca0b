"""A callee's version for the device, which gets as arguments what the callee itself takes from elsewhere.

real function at(self, i)               real function at_for_3f9a(self_u_, self_u_from, self_u_to, i) result(at)
  class(grid) :: self                     real(4), intent(in) :: self_u_(self_u_from(1):self_u_to(1))
  at = self%u(i)                          at = self_u_(i)
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.meaning import symbols_of
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.symbols import Scope, Type
from offlens.kernel.fortran.text import Written, masked, matched, split
from offlens.kernel.fortran.trace import CallSite
from offlens.kernel.fortran.tree import Sort, names
from offlens.kernel.fortran.units import TYPE, ProgramUnit
from offlens.kernel.refusal import Refusal
from offlens.rewrite.fortran.loops import indented
from offlens.rewrite.fortran.stand_ins import pattern_of
from offlens.source.ported import key_of

_AHEAD_OF_DECLARATIONS = ("use", "import", "implicit")
_KEY_LENGTH, _LONGEST_STEM = 4, 50


class Versions:
    def __init__(self, bound: BoundKernel) -> None:
        self._bound, self._trace, self._reader = bound, bound.trace, bound.region.reader
        self._passed = bound.trace.versioned
        self._stems: dict[Datum, str] = {}  # of the names of the further dummies
        for datum in (datum for data in self._passed.values() for datum in data):
            self._stems[datum] = self._stems.get(datum) or self._new_stem(datum)

    def _new_stem(self, datum: Datum) -> str:
        stem = "_".join(part.name for part in datum.designator.parts[-2:])[:_LONGEST_STEM]
        written = (written for callee in self._passed for written in (*callee.specification, *callee.executed))
        taken = frozenset[str]().union(*(own.names for own in written))
        while stem in self._stems.values() or any(name in taken for name in _dummies(stem, 1)):
            stem += "x"
        return stem

    def name(self, callee: ProgramUnit) -> str:
        return f"{callee.name[:_LONGEST_STEM]}_for_{key_of(self._bound.region.loop)[:_KEY_LENGTH]}"

    # In a caller, which is None for the kernel

    def _sites(self, caller: ProgramUnit | None) -> list[CallSite]:
        return [site for site in self._trace.calls if site.caller is caller and site.callee in self._passed]

    def uses(self, caller: ProgramUnit | None) -> list[str]:
        lines, own = [], caller or self._bound.procedure
        for callee in dict.fromkeys(site.callee for site in self._sites(caller)):
            if callee.host and own not in callee.host.with_contained():
                lines.append(f"use {callee.host.name}, only: {self.name(callee)}")
        return lines

    def externals(self, caller: ProgramUnit | None) -> list[str]:
        callees = dict.fromkeys(site.callee for site in self._sites(caller))
        functions = (callee for callee in callees if callee.result and callee.host is None)
        return [
            f"{self._spelled(self._reader.scope(own).symbol(own.result).type, own)}, external :: {self.name(own)}"
            for own in functions
        ]

    def with_calls(self, text: str, caller: ProgramUnit | None) -> str:
        """Returns the statement with calls of the versions. The kernel's names in it are still the host's."""
        for site in self._sites(caller):
            for found in reversed(list(pattern_of([site.head]).finditer(text))):
                rest = text[found.end() :].lstrip()
                length = masked(rest).index(")") + 1 if rest.startswith("(") else 0
                given = [argument.strip() for argument in split(rest[1 : length - 1] if length else "")]
                arguments = ", ".join(self._arguments(site, [argument for argument in given if argument]))
                text = f"{text[: found.start()]}{self.name(site.callee)}({arguments}){rest[length:]}"
        return text

    def _arguments(self, site: CallSite, given: Sequence[str]) -> Iterator[str]:
        for datum in self._passed[site.callee]:
            name = _dummies(self._stems[datum], 0)[0] if site.caller else str(datum)
            yield from (name, f"lbound({name})", f"ubound({name})") if datum.symbol.rank else (name,)
        if site.passed_object:
            given = [str(site.head).rpartition("%")[0], *given]
        for dummy, argument in zip(site.callee.dummies, given, strict=False):
            keyword = re.match(r"(\w+)\s*=(?!=)", argument)
            if (keyword[1].lower() if keyword else dummy) not in self._trace.callees[site.callee].objects:
                yield argument

    # The version itself

    def lines(self, callee: ProgramUnit, directives: Sequence[str]) -> list[str]:
        self._check(callee)
        reach, keyword = self._trace.callees[callee], "function" if callee.result else "subroutine"
        further = [name for own in self._passed[callee] for name in _dummies(self._stems[own], own.symbol.rank)]
        dummies = ", ".join([*further, *(name for name in callee.dummies if name not in reach.objects)])
        head = f"{_prefixes(callee)}{keyword} {self.name(callee)}({dummies})"
        kept = [written for written in callee.specification if not self._declares_objects(written, callee)]
        first = sum(1 for _ in takewhile(lambda written: written.code.startswith(_AHEAD_OF_DECLARATIONS), kept))
        last_implicit = max((at for at, own in enumerate(kept, 1) if own.code.startswith("implicit")), default=0)
        first = max(first, last_implicit)
        body = [
            *self.uses(callee),
            *(written.text for written in kept[:first]),
            *self.externals(callee),
            *(line for datum in self._passed[callee] for line in self._declarations(datum, callee)),
            *(self._declaration(written, callee) for written in kept[first:]),
            *directives,
            *(self._statement(written, callee) for written in callee.executed),
            *([f"{callee.end.label} continue"] if callee.end.label else ()),
        ]
        return [
            f"! {callee.name} for the kernel of {self._bound.region.loop.position}. Change the two together.",
            f"{head} result({callee.result})" if callee.result else head,
            *indented(body),
            f"end {keyword}",
        ]

    def _declarations(self, datum: Datum, callee: ProgramUnit) -> list[str]:
        symbol, intent = datum.symbol, "inout" if datum in self._trace.callees[callee].writes else "in"
        if symbol.is_assumed_size or "optional" in datum.symbols[0].attributes:
            raise self._refusal(callee, f"`{datum}` is optional or of assumed size")
        name, *ends = _dummies(self._stems[datum], symbol.rank)
        declaration = f"{self._spelled(symbol.type, callee)}, intent({intent}) :: {name}"
        if not ends:
            return [declaration]
        bounds = ", ".join(f"{ends[0]}({number}):{ends[1]}({number})" for number in range(1, symbol.rank + 1))
        return [
            f"integer, intent(in) :: {ends[0]}({symbol.rank}), {ends[1]}({symbol.rank})",
            f"{declaration}({bounds})",
        ]

    def _spelled(self, type: Type, callee: ProgramUnit) -> str:
        if type.definition:
            known = self._reader.scope(callee).find(type.definition.name)
            if known and known.defines is type.definition:
                return f"type({type.definition.name})"
        if type.size_bytes is None:
            raise self._refusal(callee, "offlens cannot spell the type of all that it needs")
        return f"{type.sort.value}({type.size_bytes // 2 if type.sort is Sort.COMPLEX else type.size_bytes})"

    def _declares_objects(self, written: Written, callee: ProgramUnit) -> bool:
        objects = self._trace.callees[callee].objects
        found = matched(rf"(?:{TYPE}|intent\(_*\)|target)(?:.*?::)?(.*)", written.code)
        entities = set(split(found[0])) if found else set()
        if entities & objects and entities - objects:
            raise self._refusal(callee, f"`{min(entities & objects)}` shares its declaration with other variables")
        return bool(entities & objects)

    def _declaration(self, written: Written, callee: ProgramUnit) -> str:
        """Members of common blocks stay declared as they are. In the bounds of other arrays, they are the dummies."""
        if written.code.startswith("threadprivate("):
            return f"!$omp {written.text}"
        scope, reached = self._reader.scope(callee), self._trace.callees[callee].data
        own = {spelled.base for spelled in reached if symbols_of(spelled, scope)[0].common is not None}
        pieces = re.split(r"(\([^()]*\))", written.text) if own else ["", written.text]
        pieces[1::2] = [self._renamed(piece, callee) for piece in pieces[1::2]]
        return "".join(pieces)

    def _statement(self, written: Written, callee: ProgramUnit) -> str:
        text = self._renamed(self.with_calls(written.text, callee), callee)
        margin = " " * max(written.column - callee.executed[0].column, 0)
        return f"{margin}{written.label} {text}" if written.label else margin + text

    def _renamed(self, text: str, callee: ProgramUnit) -> str:
        reached = self._trace.callees[callee].data
        dummies = {str(spelled): _dummies(self._stems[datum], 0)[0] for spelled, datum in reached.items()}
        return pattern_of(reached).sub(lambda found: dummies["".join(found[0].lower().split())], text)

    def _check(self, callee: ProgramUnit) -> None:
        sites = [site for site in self._trace.calls if site.callee is callee]
        rivals = {(site.caller, site.head) for site in self._trace.calls if site.callee is not callee}
        callers = [self._reader.scope(site.caller or self._bound.procedure) for site in sites]
        obstacles = {
            "it has procedures or interfaces inside": callee.contained or callee.interfaces,
            "it has a macro": any(own.has_macros and not own.is_included for own in callee.executed),
            "it is in a submodule": callee.host and callee.host.ancestor,
            "its generic name calls another procedure too": any((site.caller, site.head) in rivals for site in sites),
            "its object is not its first argument": any(
                site.passed_object not in ("", *callee.dummies[:1]) for site in sites
            ),
            "it is external, with an interface": not callee.host
            and any(own.symbol(callee.name).procedures for own in callers),
            "a statement function calls it": any(_calls_in_formula(own, callee.name) for own in callers),
        }
        for obstacle, is_there in obstacles.items():
            if is_there:
                raise self._refusal(callee, obstacle)

    def _refusal(self, callee: ProgramUnit, obstacle: str) -> Refusal:
        return callee.head.refusal(
            f"`{callee.name}` needs a version for the device that gets all its data as arguments, but {obstacle}. "
            "Pass the data yourself."
        )


def _dummies(stem: str, rank: int) -> list[str]:
    """An array comes with its bounds."""
    return [f"{stem}_", f"{stem}_from", f"{stem}_to"] if rank else [f"{stem}_"]


def _prefixes(callee: ProgramUnit) -> str:
    """A procedure with arrays among its dummies cannot be elemental."""
    written = re.split(r"(?i)\b(?:function|subroutine)", callee.head.text)[0]
    is_pure = re.search("pure|elemental", callee.prefixes) and "impure" not in callee.prefixes
    rest = re.sub(r"(?i)\b(?:impure|pure|elemental)\s+", "", written)
    return f"pure {rest}" if is_pure else rest


def _calls_in_formula(scope: Scope, name: str) -> bool:
    return any(symbol.formula and name in names(symbol.formula[1]) for symbol in scope.symbols.values())
