"""The modules and procedures of a file. Their statements are sorted here, and parsed only when they are needed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from offlens.kernel.fortran.text import Written, masked, matched, split
from offlens.measured.profile import Compilation

TYPE = (
    r"(?:(?:integer|real|complex|logical|character|byte|doubleprecision|doublecomplex)(?:\*\d+|\*?\(_*\))?"
    r"|(?:type|class)\(_*\))"
)
_PREFIXES = rf"((?:pure|impure|elemental|recursive|module|{TYPE})*)"
_PROCEDURE = rf"{_PREFIXES}(subroutine|function)(\w+)(?:<>)?(?:bind\(_*\))?(?:result<>)?(?:bind\(_*\))?"
_END = re.compile(r"end((program|module|submodule|subroutine|function|procedure|blockdata)\w*)?")
_INTERFACE = re.compile(r"(?:abstract)?interface([\w()=+\-*/.<>]*)")
_TYPE_DEFINITION = re.compile(r"type(?!is\()(?:(,.*)?::)?([a-z]\w*)")
_DECLARATION = re.compile(
    rf"{TYPE}|use|import|implicit|dimension|parameter|common|equivalence|save|data|external|intrinsic|pointer|target"
    r"|allocatable|optional|intent|contiguous|value|volatile|protected|public|private|namelist|procedure|enum|endenum"
    r"|bind|include|threadprivate"
)
_ASSIGNMENT = re.compile(r"\w+(?:\(_*\)|%\w+)*=[^,]*")


@dataclass(eq=False)
class Interface:
    name: str  # empty unless it is generic
    specifics: list[str] = field(default_factory=list)
    bodies: list[ProgramUnit] = field(default_factory=list)


@dataclass(eq=False)
class ProgramUnit:
    """A module, a main program, a subroutine or a function."""

    name: str
    unit: Compilation
    head: Written
    end: Written
    host: ProgramUnit | None = None
    is_module: bool = False
    is_main: bool = False
    ancestor: str = ""  # the module that a submodule extends
    prefixes: str = ""
    dummies: tuple[str, ...] = ()
    result: str = ""  # of a function
    specification: list[Written] = field(default_factory=list)  # with all of each derived type's definition
    executed: list[Written] = field(default_factory=list)  # statement functions come first
    interfaces: list[Interface] = field(default_factory=list)
    contained: list[ProgramUnit] = field(default_factory=list)

    def with_contained(self) -> Iterator[ProgramUnit]:
        yield self
        for inner in self.contained:
            yield from inner.with_contained()

    @cached_property
    def names(self) -> frozenset[str]:
        """All that may be a name in the statements that it executes."""
        return frozenset[str]().union(*(written.names for written in self.executed))


def is_assignment(code: str) -> bool:
    return bool(_ASSIGNMENT.fullmatch(masked(code)))


def is_declaration(code: str) -> bool:
    return bool(_DECLARATION.match(masked(code))) and not is_assignment(code) and not matched(r"\w+:[^:].*", code)


def defined_type(code: str) -> tuple[str, str] | None:
    """Returns the name and the attributes of the type whose definition the statement opens."""
    found = _TYPE_DEFINITION.fullmatch(code)
    return (found[2], found[1] or "") if found else None


def units_of(unit: Compilation, statements: Iterable[Written]) -> list[ProgramUnit]:
    remaining, found = iter(statements), []
    for first in remaining:
        opened = _procedure(unit, first, None) or _outermost(unit, first)
        is_headless = opened.is_main and not matched(r"program\w+", first.code)
        _read(opened, _starting_with(first, remaining) if is_headless else remaining)
        found.append(opened)
    return found


def _starting_with(first: Written, remaining: Iterator[Written]) -> Iterator[Written]:
    yield first
    yield from remaining


def _outermost(unit: Compilation, head: Written) -> ProgramUnit:
    if found := matched(r"(?:module|submodule<>|blockdata)(\w*)", head.code):
        return ProgramUnit(found[1], unit, head, head, is_module=True, ancestor=found[0].partition(":")[0])
    found = matched(r"program(\w+)", head.code)
    return ProgramUnit(found[0] if found else "main", unit, head, head, is_main=True)


def _procedure(unit: Compilation, head: Written, host: ProgramUnit | None) -> ProgramUnit | None:
    found = matched(_PROCEDURE, head.code)
    if found is None or (host is None and found[0] == "module"):
        return None
    prefixes, keyword, name, dummies, result = found
    result = (result or name) if keyword == "function" else ""
    return ProgramUnit(name, unit, head, head, host, prefixes=prefixes, dummies=tuple(split(dummies)), result=result)


def _read(owner: ProgramUnit, remaining: Iterator[Written]) -> None:
    """Takes statements up to the unit's `end`."""
    has_reached_contains = False
    for written in remaining:
        code, owner.end = written.code, written
        if _END.fullmatch(code):
            return
        if has_reached_contains:
            name = code.removeprefix("moduleprocedure")
            inner = _procedure(owner.unit, written, owner) or ProgramUnit(name, owner.unit, written, written, owner)
            _read(inner, remaining)
            owner.contained.append(inner)
        elif code == "contains":
            has_reached_contains = True
        elif (opening := _INTERFACE.fullmatch(code)) and not is_assignment(code):
            owner.interfaces.append(_interface(owner, opening[1], remaining))
        elif defined_type(code):
            owner.specification += (written, *_through("endtype", remaining))
        elif not owner.executed and is_declaration(code):
            owner.specification.append(written)
        elif owner.executed or not matched(r"format<>", code):
            owner.executed.append(written)


def _through(ending: str, remaining: Iterator[Written]) -> Iterator[Written]:
    for written in remaining:
        yield written
        if written.code.startswith(ending):
            return


def _interface(owner: ProgramUnit, name: str, remaining: Iterator[Written]) -> Interface:
    interface = Interface(name)
    for written in remaining:
        if written.code.startswith("endinterface"):
            break
        if body := _procedure(owner.unit, written, owner):
            _read(body, remaining)
            interface.bodies.append(body)
            interface.specifics.append(body.name)
        else:
            interface.specifics += split(re.sub(r"^(module)?procedure(::)?", "", written.code))
    return interface
