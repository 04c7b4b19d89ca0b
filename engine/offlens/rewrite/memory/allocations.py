"""The edits that make a call of `malloc`, a `new` or a `make_unique` give shared memory, and `free` take it.

grid[i] = calloc(n, size);    ->    grid[i] = offlens_calloc(n, size);
x = new double[n];            ->    x = new (offlens::shared) double[n];
"""

import re
from collections.abc import Collection, Iterator

from offlens.common.places import Place
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import Node
from offlens.kernel.refusal import Refusal
from offlens.rewrite.memory.spellings import Splice, Spot, Texts, is_called, spot_of

C_ALLOCATORS = ("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign")
_RELEASES = ("free", "realloc", "reallocarray")
_FACTORIES = {
    "make_unique": "offlens::make_unique",
    "make_unique_for_overwrite": "offlens::make_unique",
    "make_shared": "offlens::make_shared",
    "make_shared_for_overwrite": "offlens::make_shared",
}
_NAMES = {name: f"offlens_{name}" for name in (*C_ALLOCATORS, "free")} | _FACTORIES
_NEW = re.compile(rb"(?:::\s*)?new\b(?P<nothrow>\s*\((?=\s*(?:::)?(?:std::)?nothrow))?")
_OPERATOR_CALL = re.compile(rb"operator\s+new\s*(?:\[\s*\])?\s*\((?:[^(),]|\((?:[^()]|\([^()]*\))*\))*(?=\))")
_OWN_OPERATOR = re.compile(rb"operator\s+(new|delete)\b")


class Allocations:
    def __init__(self, sources: Sources, texts: Texts) -> None:
        self._sources, self._texts = sources, texts
        self._uses_in: dict[Node, list[Node]] = {}
        self._addresses: dict[str, set[Splice]] = {}

    def of_c_call(self, place: Place, allocator: str) -> set[Splice]:
        """Returns the edits for a call of `malloc` or one of its kin, which may be through a pointer."""
        found = self._renamed_at(place, [allocator]) or self._where_address_is_taken(allocator)
        if not found:
            raise _unfound(place, allocator)
        return found

    def of_factory(self, place: Place) -> set[Splice]:
        """Returns the edits for a call of `std::make_unique` or `std::make_shared`. Other calls have none."""
        return self._renamed_at(place, _FACTORIES)

    def of_new(self, place: Place) -> set[Splice]:
        found = set()
        for node in self._nodes_at(place, ("new", "operator new", "operator new[]")):
            spot = spot_of(node.unit, node.cursor.location)
            code = self._texts.code(spot.file) if spot.file in self._texts.files else b""
            if written := _NEW.match(code, spot.offset):
                text = "offlens::shared, " if written["nothrow"] else " (offlens::shared)"
            elif written := _OPERATOR_CALL.match(code, spot.offset):
                text = ", offlens::shared"
            else:
                raise _unfound(place, "new")
            found.add(Splice(spot.file, written.end(), written.end(), text))
        if not found:
            raise _unfound(place, "new")
        return found

    def of_releases(self, places: Collection[Place]) -> set[Splice]:
        """Returns the edits for these calls of `free` and `realloc`, and for all that go through a pointer."""
        found = self._where_address_is_taken("free") | self._where_address_is_taken("realloc")
        is_ever_indirect = bool(found)
        for place in places:
            direct = self._renamed_at(place, _RELEASES)
            if not direct and not is_ever_indirect:
                raise _unfound(place, "free")
            found |= direct
        return found

    def of_inactive_releases(self, file: str) -> set[Splice]:
        """No analysis has seen the calls that `#if` leaves out, and ours take any pointer, so all of them change."""
        calls = re.compile(rb"(?<![\w.>])(?<!\w::)(?:std::)?(free|realloc)\s*\(")
        declares = re.compile(rb"(?<!else)(?<!return)[\w*][ \t]*\Z")
        code, found = self._texts.code(file), set()
        for start, end in self._texts.inactive(file) if calls.search(code) else ():
            for call in calls.finditer(code, start, end):
                ahead = re.sub(rb"#\s*define\s+\w+", b"", code[code.rfind(b"\n", 0, call.start()) + 1 : call.start()])
                if not declares.search(ahead):
                    name = call[1].decode()
                    found.add(self._texts.renaming(Spot(file, call.start(1)), name, _NAMES[name]))
        return found

    def check_operators(self) -> None:
        """Refuses a program that replaces the global `operator new` or `operator delete`."""
        for file in self._texts.files:
            if not _OWN_OPERATOR.search(self._texts.code(file)) or self._texts.is_ours(file):
                continue
            for node in self._sources.unit(self._sources.reading(file)[0]).declarations:
                is_operator = node.kind == "FUNCTION_DECL" and node.name.startswith(("operator new", "operator delete"))
                if is_operator and node.file == file and _is_replaceable(node):
                    raise node.refusal(
                        f"The program replaces `{node.name}`, so what `new` gives cannot be moved to shared memory. "
                        "Allocate the kernel's arrays with `malloc` or as `std::vector`."
                    )

    def _renamed_at(self, place: Place, names: Collection[str]) -> set[Splice]:
        return {self._renaming(node) for node in self._nodes_at(place, names)}

    def _renaming(self, node: Node) -> Splice:
        spot = spot_of(node.unit, node.cursor.location)
        if node.name not in _NAMES:
            raise node.refusal(f"`{node.name}` cannot take shared memory. Call `realloc` instead.")
        if not self._texts.has(spot, node.name):
            raise node.refusal(f"`{node.name}` is called by a macro that offlens cannot edit. Write the call out.")
        return self._texts.renaming(spot, node.name, _NAMES[node.name])

    def _nodes_at(self, place: Place, names: Collection[str]) -> list[Node]:
        """Returns the uses of these names that start at a place, or are in the macro that is used there."""
        if not self._sources.reading(place.file):
            return []
        offset, code = self._texts.spot(place).offset, self._texts.code(place.file)
        for unit in map(self._sources.unit, self._sources.reading(place.file)):
            around = [top for top in unit.declarations if top.file == place.file and top.start <= offset <= top.end]
            if not around:
                continue
            innermost = min(top.end - top.start for top in around)
            tops = (top for top in around if top.end - top.start == innermost)
            named = [node for top in tops for node in self._uses(top) if _word(node) in names]
            macros = [at for (file, at), end in unit.macro_uses.items() if file == place.file and at <= offset < end]
            if macros:
                return [node for node in named if node.start in macros]
            return [node for node in named if node.start >= offset and not code[offset : node.start].strip(b"( ")]
        return []

    def _uses(self, declaration: Node) -> list[Node]:
        """Returns each `new`, and each use of a library's function."""
        if declaration not in self._uses_in:
            self._uses_in[declaration] = []
            for node in declaration.walk():
                is_named = node.kind == "DECL_REF_EXPR" and node.target and node.target.is_system
                if is_named or node.kind in ("CXX_NEW_EXPR", "OVERLOADED_DECL_REF"):
                    self._uses_in[declaration].append(node)
        return self._uses_in[declaration]

    def _where_address_is_taken(self, name: str) -> set[Splice]:
        if name not in self._addresses:
            self._addresses[name] = {self._renaming(node) for node in self._uses_that_are_no_calls(name)}
        return set(self._addresses[name])

    def _uses_that_are_no_calls(self, name: str) -> Iterator[Node]:
        uncalled = re.compile(rb"\b%b\b(?!\s*\()" % name.encode())
        files = [file for file in self._texts.files if uncalled.search(self._texts.code(file))]
        for compilation in dict.fromkeys(unit for file in files for unit in self._sources.reading(file)):
            for top in self._sources.unit(compilation).declarations:
                for node in self._uses(top):
                    if node.name == name and node.kind == "DECL_REF_EXPR" and not is_called(node):
                        yield node


def _word(node: Node) -> str:
    return "new" if node.kind == "CXX_NEW_EXPR" else node.name


def _is_replaceable(operator: Node) -> bool:
    """Whether it has the parameters of one of the standard's operators."""
    usual = ("unsigned long", "std::align_val_t", "std::nothrow_t")
    return all(parameter.type.name in usual for parameter in operator.parameters[1:])


def _unfound(place: Place, name: str) -> Refusal:
    reason = f"offlens cannot edit the `{name}` that the compiler places here. Write it out, outside any macro."
    return Refusal(place.file, place.line, reason)
