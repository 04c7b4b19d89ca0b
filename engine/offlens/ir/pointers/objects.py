"""The objects of the analysis. Each stands for all the memory that one declaration or one allocating call gives."""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import NamedTuple

from offlens.common.places import Place


class Kind(Enum):
    HEAP = "heap"
    GLOBAL = "global"
    STACK = "stack"
    FUNCTION = "function"
    UNKNOWN = "unknown"


class Effect(Flag):
    READS = auto()
    WRITES = auto()
    RELEASES = auto()


class Declaration(NamedTuple):
    """Of a variable in the source."""

    file: str
    line: int
    name: str


class CallSite(NamedTuple):
    place: Place
    is_user: bool
    callee: str  # its symbol, without `@`


@dataclass(eq=False)
class Object:
    kind: Kind
    name: str = ""
    size_bytes: int = 0  # 0 if it is not constant
    declaration: Declaration | None = None
    allocator: str = ""  # such as `malloc`, `calloc`, `realloc`, `new` or `new[]`
    calls: tuple[CallSite, ...] = ()  # that lead to the allocator, outermost first
    escapes: bool = False  # code that the analysis cannot see may have its address
    is_constant: bool = False
    is_per_thread: bool = False


class Target(NamedTuple):
    """The addresses `offset + k * stride` in an object, for every whole number k. A stride of 0 gives one address."""

    object: Object
    offset: int = 0
    stride: int = 0


# Any object that has escaped, or memory that the analysis has not seen being allocated.
OUTSIDE = Object(Kind.UNKNOWN, "memory of unknown code", escapes=True)
# What the C and C++ libraries own, such as a `FILE` or the arguments of `main`. It is none of the program's objects.
LIBRARY = Object(Kind.UNKNOWN, "memory of the standard library")
# The answer to a question that cannot be answered. It may be any object.
ANYTHING = Object(Kind.UNKNOWN, "any memory", escapes=True)
