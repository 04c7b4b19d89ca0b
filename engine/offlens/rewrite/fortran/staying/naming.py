"""The names by which a directive reaches arrays, and the constructs around it that give them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count

from offlens.kernel.fortran.symbols import Scope
from offlens.rewrite.fortran.loops import indented
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.variables import Variables

_LONGEST_STEM = 50


class _Namer:
    def __init__(self, variables: Variables, scope: Scope) -> None:
        self._variables, self._scope, self._taken = variables, scope, set[str]()
        self._from_modules: dict[tuple[str, str], str] = {}

    def _fresh(self, wanted: str) -> str:
        names = (f"{wanted[:_LONGEST_STEM]}{number if number > 1 else ''}" for number in count(1))
        known = self._taken | self._scope.owner.names
        self._taken.add(name := next(own for own in names if own not in known and not self._scope.find(own)))
        return name

    def _parts(self, array: Path) -> list[str]:
        spelling = self._variables.spelling(array, self._scope)
        assert spelling
        root, *components = spelling.designator.split("%")
        if spelling.module and (spelling.module, root) not in self._from_modules:
            self._from_modules[spelling.module, root] = self._fresh(f"{root}_of_module")
        return [self._from_modules.get((spelling.module, root), root), *components]

    @property
    def _uses(self) -> list[str]:
        return [f"use {module}, only: {new} => {old}" for (module, old), new in self._from_modules.items()]


class Names(_Namer):
    """Of single arrays. gfortran 12 takes no component in a directive, so `associate` gives it a name."""

    def __init__(self, variables: Variables, scope: Scope, arrays: Iterable[Path], hides_descriptors: bool) -> None:
        """A region that `hides_descriptors` maps the data alone, which then may change its name or be let go."""
        super().__init__(variables, scope)
        self.of: dict[Path, str] = {}
        associations = []
        for array in sorted(arrays, key=str):
            name = "%".join(self._parts(array))
            cannot_be_named = "%" in name or "threadprivate" in array.root.attributes
            if cannot_be_named or (hides_descriptors and (array.last.is_indirect or _is_in_frame(array))):
                associations.append(f"{(alias := self._fresh(f'{array.last.name}_data'))} => {name}")
                name = alias
            self.of[array] = name
        self.opening, self.closing = list[str](), list[str]()
        if self._uses:
            self.opening, self.closing = ["block", *indented(self._uses)], ["end block"]
        if associations:
            self.opening.append(f"associate ({', '.join(associations)})")
            self.closing.insert(0, "end associate")


def _is_in_frame(array: Path) -> bool:
    """GCC maps all that a procedure shares with those which it contains, where a directive names one of them."""
    home = array.root.home
    return bool(home and home.contained and not home.is_module and not home.is_main)


class Members(_Namer):
    """Of a family: the array that each element of another has, such as `tiles(t)%density` for every `t`."""

    def for_all(
        self, family: Path, lines_for: Callable[[str], list[str]], declarations: Iterable[str] = ()
    ) -> list[str]:
        """Returns a block that runs the lines for the designator of each member that exists."""
        heads, counters, designator = list[tuple[str, str]](), list[str](), ""
        for symbol, part in zip(family.symbols, self._parts(family), strict=True):
            designator += f"%{part}" if designator else part
            if symbol.is_indirect:
                test = "associated" if "pointer" in symbol.attributes else "allocated"
                heads.append((f"if ({test}({designator})) then", "end if"))
            if symbol.rank and symbol is not family.last:
                own = [self._fresh("at") for _ in symbol.shape]
                for dimension, counter in enumerate(own, 1):
                    ends = (f"{end}({designator}, {dimension})" for end in ("lbound", "ubound"))
                    heads.append((f"do {counter} = {', '.join(ends)}", "end do"))
                counters, designator = [*counters, *own], f"{designator}({', '.join(own)})"
        lines = lines_for(designator)
        for head, end in reversed(heads):
            lines = [head, *indented(lines), end]
        return [
            "block",
            *indented([*self._uses, f"integer :: {', '.join(counters)}", *declarations, *lines]),
            "end block",
        ]

    def directive(self, family: Path, directive: str) -> list[str]:
        """`directive` has a `{}` for the array."""
        alias = self._fresh(f"{family.last.name}_data")
        return self.for_all(
            family, lambda member: [f"associate ({alias} => {member})", directive.format(alias), "end associate"]
        )
