"""The base of a walk: reads and writes of cells and elements."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from offlens.kernel.c.places import Cell, Element, Location, Pointer, Target
from offlens.kernel.c.sources import Site, Sources
from offlens.kernel.c.syntax import IDENTIFIER, Node
from offlens.kernel.c.trace import Access, Lessons, Trace, Use
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import Update
from offlens.kernel.c.walk import cells
from offlens.kernel.c.walk.state import LONGEST_TEXT, Frame, Result, State, chosen, guarded
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.values import TRUE, ZERO, Kind, Value


def kind_of(type: Type) -> Kind:
    return type.sort if type.sort in ("int", "unsigned", "float") else "other"


def at(place: Cell | Element) -> Location:
    return Location((Target(place),))


class Memory:
    def __init__(self, sources: Sources, site: Site, known: Lessons, labels: dict[object, int]) -> None:
        self.sources, self.site, self.known, self._labels = sources, site, known, labels
        self.learnt = Lessons(set(known.written), {k: set(v) for k, v in known.changed.items()})
        self.trace, self.state, self.algebra = Trace(), State(), Algebra()
        self.bound: dict[int, Location] = {}  # what each variable and parameter of the loop stands for
        self.frames = [Frame(None, None)]
        self.path: tuple[int, ...] = ()  # the calls that lead here
        self.loops: list[tuple[int, ...]] = []
        self.update: Update | None = None
        self.in_head = False
        self.departures = 0  # jumps so far whose paths have not been merged again

    def label(self, node: Node, purpose: str = "") -> str:
        """The same in every walk."""
        return str(self._labels.setdefault((self.path, node.key, node.start, node.kind, purpose), len(self._labels)))

    def unknown(self, node: Node, purpose: str = "") -> Value:
        return values.unknown(self.label(node, purpose), kind_of(node.type))

    def is_changed(self, cell: Cell) -> bool:
        return any(cell.overlaps(each) for each in self.known.changed.get((self.site.statement.key,), ()))

    def is_mirrored(self, cell: Cell) -> bool:
        """Whether the kernel has an object of another type in its place."""
        holder = cell.value_holder
        written = holder and any(holder.overlaps(array) for array, _ in self.known.written)
        return cell.outer and (not holder or bool(written))

    @contextmanager
    def heading(self, is_head: bool) -> Iterator[None]:
        before, self.in_head = self.in_head, self.in_head or is_head
        yield
        self.in_head = before

    def temporary(self, node: Node, value: Value | Pointer) -> Location:
        cell = Cell((*self.path, node.key, "temporary"), "", "", node.type, node, False)
        self.state.held[cell] = value
        return at(cell)

    def first_element(self, location: Location, node: Node) -> Pointer:
        targets = []
        for target in location.targets:
            place = target.place
            if isinstance(place, Cell):
                self.note_array(place, node)
            first = Element(place, (ZERO,)) if isinstance(place, Cell) else replace(place, steps=(*place.steps, ZERO))
            targets.append(Target(first, target.condition))
        return Pointer(tuple(targets))

    def note_array(self, cell: Cell, node: Node) -> None:
        if not cell.type.element.is_plain or cell.type.name.startswith("std::vector<bool"):
            what = "bits" if cell.type.element.is_number else f"`{cell.type.element.name}`, which is not plain data"
            raise node.refusal(f"`{cell.label}` is an array of {what}. Keep the numbers in one flat array.")
        if cell.outer and not self.in_head:
            self.trace.arrays.setdefault(cell, node)

    def moved(self, pointer: Pointer, operator: str, offset: Value, node: Node) -> Pointer:
        targets = []
        for target in pointer.targets:
            place = target.place
            if isinstance(place, Element) and isinstance(last := place.steps[-1], Value):
                place = place.at(values.binary(operator, last, offset.unconverted))
            elif offset != ZERO:
                raise node.refusal("A pointer is moved off an object that is not in an array of plain data.")
            targets.append(Target(place, target.condition))
        return Pointer(tuple(targets))

    def load(self, result: Result, node: Node) -> Value | Pointer:
        if not isinstance(result, Location):
            return result
        if node.type.sort == "array" and not any(
            isinstance(t.place, Cell) and t.place.is_pointer for t in result.targets
        ):
            return self.first_element(result, node)
        loaded: Result | None = None
        for target in reversed(result.targets):
            if isinstance(target.place, Element):
                value: Value | Pointer = self._load_element(target.place, target.condition, node)
            else:
                self._use(target.place, False, node)
                value = self.current(target.place, node)
            if isinstance(value, Pointer) and loaded is None:
                value = Pointer(guarded(value.targets, target.condition))
            loaded = value if loaded is None else chosen(target.condition, value, loaded, self.unknown(node))
        return self.unknown(node) if loaded is None or isinstance(loaded, Location) else loaded

    def current(self, cell: Cell, node: Node) -> Value | Pointer:
        if cell in self.state.held and not (cell.parent and not cell.outer):
            return self.state.held[cell]
        if cell.is_pointer and cell.outer:
            if cell.type.element.sort == "record" and not cell.type.element.is_plain:
                return Pointer((Target(cells.pointee(cell)),))
            return self.first_element(at(cell), node)
        if cell.is_pointer:
            return Pointer()
        if not cell.outer or not cell.type.is_number or any(cell.overlaps(each) for each in self.state.assigned):
            return replace(self.unknown(node, cell.label), kind=kind_of(cell.type))
        return self.named(cell.text, cell, kind_of(cell.type))

    def named(self, text: str, cell: Cell, kind: Kind) -> Value:
        """A value that the loop does not change. It is not `known` if it is private to its class."""
        if not cell.text or not text:
            return Value(f"?{cell.label}", "name", kind=kind, known=False, place=cell)
        self.learnt.names.update(IDENTIFIER.findall(text))
        is_local = cell.parent is None and not cell.declaration.is_global and not cell.type.is_reference
        if is_local and text == cell.text and not self.is_changed(cell):
            self.trace.portable.add(text)
        return replace(values.name(text, kind), place=cell)

    def _load_element(self, element: Element, condition: Value, node: Node) -> Value:
        self._access(element, False, condition, node)
        array, subscripts = element.array, tuple(element.subscripts)
        written = any(array == each and element.may_meet(members) for each, members in self.known.written)
        if not array.outer or written or not array.text or not node.type.is_number or len(element.text) > LONGEST_TEXT:
            return self.unknown(node)
        self.learnt.names.update(IDENTIFIER.findall(array.text))
        return replace(values.derived(element.text, "load", subscripts, kind_of(node.type), "atom"), place=element)

    def store(self, location: Location, value: Value | Pointer, node: Node) -> None:
        for target in location.targets:
            place = target.place
            if isinstance(place, Element):
                if isinstance(value, Pointer):
                    raise node.refusal("A pointer is stored in an array. Store an index instead.")
                self._access(place, True, target.condition, node)
                continue
            self._use(place, True, node)
            for key in self.loops:
                self.learnt.changed.setdefault(key, set()).add(place)
            for cell in [cell for cell in self.state.held if cell.overlaps(place) and cell != place]:
                del self.state.held[cell]
            if target.condition == TRUE:
                self.state.held[place] = value
                self.state = replace(self.state, assigned=self.state.assigned | {place})
            else:
                old = self.current(place, node)
                new = chosen(target.condition, value, old, self.unknown(node, "stored"))
                self.state.held[place] = old if isinstance(new, Location) else new

    def _updating(self, node: Node) -> Update | None:
        return self.update if self.update and node.bare.key in self.update.mentions else None

    def _access(self, element: Element, writes: bool, condition: Value, node: Node) -> None:
        if node.type.is_volatile:
            raise node.refusal(f"`{element.array.label}` is volatile, which means nothing on a copy.")
        if not element.array.outer:
            return
        if writes and self.in_head:
            raise node.refusal(f"The head of the loop writes `{element.array.label}`. Do that in its body.")
        if writes:
            self.learnt.written.add((element.array, element.members))
        if not self.in_head and not self.state.dead:
            context = self.state.context + (condition,) * (condition != TRUE)
            self.trace.accesses.append(Access(element, writes, self._updating(node), context, node))

    def _use(self, cell: Cell, writes: bool, node: Node) -> None:
        if not cell.outer:
            return
        if cell.type.is_volatile:
            raise node.refusal(f"`{cell.label}` is volatile, which means nothing on a copy.")
        if not cell.is_pointer and not cell.type.is_small_value:
            raise node.refusal(f"`{cell.label}` is used as a whole, and a kernel cannot take a `{cell.type.name}`.")
        exposed = not writes and not self._is_assigned(cell)
        self.trace.uses.append(Use(cell, writes, self._updating(node), exposed, node, self.state.context, self.in_head))

    def _is_assigned(self, cell: Cell) -> bool:
        assigned = self.state.assigned
        if not assigned.isdisjoint(cell.lineage):
            return True
        fields = cell.type.fields if cell.type.sort == "record" else []
        keys = {each.key for each in assigned}
        return bool(fields) and all((*cell.key, field.spelling) in keys for field, _ in fields)
