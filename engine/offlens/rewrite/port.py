"""A finished port: its kernels and the changes to the user's files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Site
from offlens.kernel.c.syntax import Node
from offlens.kernel.kernel import Kernel
from offlens.rewrite.edits import Change


@dataclass(frozen=True)
class Port:
    kernels: tuple[BoundKernel, ...]
    changes: tuple[Change, ...]
    header: str
    companions: Mapping[str, Site]  # with one of the loops that each serves
    device_files: tuple[str, ...]  # that hold a kernel, or a function which one calls
    groups: tuple[str, ...]  # the names of what is copied and stays on the device
    updates: tuple[Node, ...]  # the host's statements that have marks for it
    warnings: tuple[str, ...]  # of what could not stay
    kept: frozenset[int]  # loops
    lost: frozenset[tuple[int, str]] = frozenset()  # loops, and their arrays that could not stay
    needs_cxx20: bool = False  # for its kernels, or for those of an earlier port

    @property
    def stated(self) -> tuple[Kernel, ...]:
        return tuple(self._as_written(kernel.stated) for kernel in self.kernels)

    def _as_written(self, kernel: Kernel) -> Kernel:
        arrays = (
            replace(own, may_stay=False) if (kernel.loop, own.name) in self.lost else own for own in kernel.arrays
        )
        return replace(kernel, arrays=tuple(arrays))
