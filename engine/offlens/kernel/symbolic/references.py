"""A read or a write of an array's element, as any front end has it."""

from typing import Protocol

from offlens.kernel.symbolic.contexts import Context
from offlens.kernel.symbolic.values import Value


class Reference(Protocol):
    @property
    def steps(self) -> tuple[Value | str, ...]:
        """Subscripts, and the names of members."""

    @property
    def writes(self) -> bool: ...

    @property
    def operator(self) -> str:
        """With which it accumulates, if it does."""

    @property
    def context(self) -> Context: ...


def subscripts(access: Reference) -> list[Value]:
    return [step for step in access.steps if isinstance(step, Value)]


def members(access: Reference) -> list[str]:
    return [step for step in access.steps if isinstance(step, str)]
