"""Reads and writes of cells and elements, and their records in the trace."""

from dataclasses import replace

from offlens.kernel.c.places import Cell, Element, Location, Pointer, Target
from offlens.kernel.c.syntax import IDENTIFIER, Node
from offlens.kernel.c.trace import Access, Use
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import Update
from offlens.kernel.c.walk import cells
from offlens.kernel.c.walk.state import LONGEST_TEXT, Result, chosen, guarded, narrowed
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import TRUE, ZERO, Kind, Value
from offlens.polyhedra.polynomial import Polynomial


class PointerIsIndexed(Exception):
    """A pointer that was taken to lead to one object has a subscript, so the walk starts again."""

    def __init__(self, pointer: Cell) -> None:
        self.pointer = pointer


def at(place: Cell | Element) -> Location:
    return Location((Target(place),))


def cells_of(location: Location) -> list[Cell]:
    return [target.place for target in location.targets if isinstance(target.place, Cell)]


def temporary(walker: Walker, node: Node, value: Value | Pointer) -> Location:
    """Returns a nameless variable that holds the value."""
    cell = Cell((*walker.path, node.key, "temporary"), "", "", node.type, node, False)
    walker.state.held[cell] = value
    return at(cell)


def note_mutable(walker: Walker, location: Location, type: Type) -> None:
    """Notes that the location is passed on as a reference or a pointer to this type."""
    if not type.is_const:
        walker.trace.mutable.update(cell for cell in cells_of(location) if cell.outer)


def first_element(walker: Walker, array: Location, type: Type, node: Node) -> Pointer:
    """`type` is that of the array."""
    targets = []
    for target in array.targets:
        if isinstance(target.place, Cell):
            _note_array(walker, target.place, node)
            first = Element(target.place, (ZERO,))
        elif type.holds_row:
            first = _first_of_row(walker, target.place, target.condition, node)
        else:
            first = replace(target.place, steps=(*target.place.steps, ZERO))
        targets.append(Target(first, target.condition))
    return Pointer(tuple(targets))


def _first_of_row(walker: Walker, slot: Element, condition: Value, node: Node) -> Element:
    if not slot.array.outer:
        raise node.refusal("A pointer is read from an array of the loop's own. Index a named array instead.")
    _record_access(walker, slot, False, condition, node)
    rows = cells.rows(slot, node)
    _note_array(walker, rows, node)
    return Element(rows, (*slot.steps, ZERO))


def _note_array(walker: Walker, cell: Cell, node: Node) -> None:
    if cell.type.name.startswith("std::vector<bool"):
        raise node.refusal(f"`{cell.label}` is an array of bits. Give each truth value a byte.")
    if not cell.type.element.is_plain and not cell.outer:
        raise node.refusal(f"`{cell.label}` is an array of `{cell.type.element.name}`, which is not plain data.")
    if cell.outer and not walker.in_head:
        walker.trace.arrays.setdefault(cell, node)


def length(walker: Walker, array: Location, type: Type, node: Node) -> Value:
    """Returns the number of elements of an array or a container."""
    place = array.targets[0].place if len(array.targets) == 1 else None
    if isinstance(place, Cell) and place.outer:
        if not walker.in_head:
            walker.trace.measured.add(place)
        return named(walker, place.length.text if place.length else "", place, "unsigned")
    if type.is_fixed_array:
        return values.number(type.size_bytes // type.element.size_bytes)
    if isinstance(place, Element) and place.array.outer and place.array.text:
        walker.learnt.names.update(IDENTIFIER.findall(place.array.text))
        size = values.derived(f"{place.text}.size()", "load", tuple(place.subscripts), "unsigned", "atom")
        return replace(size, place=place)
    return walker.unknown(node, "length")


def moved(pointer: Pointer, operator: str, offset: Value, node: Node) -> Pointer:
    """Returns `pointer + offset` or `pointer - offset`."""
    targets = []
    for target in pointer.targets:
        place = target.place
        if isinstance(place, Element) and isinstance(last := place.steps[-1], Value):
            place = place.at(values.binary(operator, last, offset.unconverted))
        elif offset != ZERO:
            if isinstance(place, Cell) and place.name == "*" and place.parent and not place.parent.name == "this":
                raise PointerIsIndexed(place.parent)
            raise node.refusal("A pointer is moved off an object that is not in an array.")
        targets.append(Target(place, target.condition))
    return Pointer(tuple(targets))


def in_parts(pointer: Pointer, parts: int) -> Pointer:
    """Returns a pointer to the first of so many equal parts of an element, which steps from part to part."""
    targets = []
    for target in pointer.targets:
        assert isinstance(target.place, Element) and isinstance(last := target.place.steps[-1], Value)
        place = replace(target.place.at(values.binary("*", values.number(parts), last)), parts=parts)
        targets.append(Target(place, target.condition))
    return Pointer(tuple(targets))


def _around_part(walker: Walker, part: Element) -> Element:
    """Returns the element that a part lies in."""
    algebra, parts = walker.algebra, values.number(part.parts)
    position = algebra.polynomial(part.subscripts[-1])
    wholes = Polynomial(
        tuple((name, factor // part.parts) for name, factor in position.terms if not factor % part.parts)
    )
    rest = algebra.value(position - wholes.times(part.parts))
    if part.parts.bit_count() == 1:
        more = values.binary(">>", rest, values.number(part.parts.bit_length() - 1))
    else:  # a division that rounds down
        lowered = values.binary("-", rest, values.number(part.parts - 1))
        more = values.binary("/", values.choice(values.binary("<", rest, ZERO), lowered, rest), parts)
    return replace(part.at(values.binary("+", algebra.value(wholes), more)), parts=1)


def element_at(pointer: Pointer, offset: Value, node: Node) -> Location:
    """Returns `pointer[offset]`."""
    return Location(moved(pointer, "+", offset, node).targets)


def load(walker: Walker, result: Result, node: Node) -> Value | Pointer:
    """Returns what a location holds, and records the read. A value or a pointer is returned as it is."""
    if not isinstance(result, Location):
        return result
    if node.type.sort == "array" and not any(cell.is_pointer for cell in cells_of(result)):
        return first_element(walker, result, node.type, node)
    loaded: Result | None = None
    for target in reversed(result.targets):
        value: Value | Pointer
        if isinstance(target.place, Element) and _is_pointer(node.type):
            value = Pointer((Target(_first_of_row(walker, target.place, target.condition, node)),))
        elif isinstance(target.place, Element):
            value = _load_element(walker, target.place, target.condition, node)
        else:
            _record_use(walker, target.place, False, node)
            value = current(walker, target.place, node)
        if isinstance(value, Pointer) and loaded is None:
            value = Pointer(guarded(value.targets, target.condition))
        loaded = value if loaded is None else chosen(target.condition, value, loaded, walker.unknown(node))
    return walker.unknown(node) if loaded is None or isinstance(loaded, Location) else loaded


def _is_pointer(type: Type) -> bool:
    return type.sort == "pointer" and type.kind != "NULLPTR"


def current(walker: Walker, cell: Cell, node: Node) -> Value | Pointer:
    """Returns what a cell holds, without recording a read."""
    state = walker.state
    if cell in state.held and not (cell.parent and not cell.outer):
        return state.held[cell]
    if cell.is_pointer and cell.outer:
        is_object = cell.type.element.sort in ("record", "container") and not cell.type.element.is_plain
        if is_object and cell not in walker.known.indexed:
            return Pointer((Target(cells.pointee(cell)),))
        return first_element(walker, at(cell), cell.type, node)
    if cell.is_pointer:
        return Pointer()
    if not cell.outer or not cell.type.is_number or any(map(cell.overlaps, state.assigned)):
        return replace(walker.unknown(node, cell.label), kind=kind_of(cell.type))
    return named(walker, cell.text, cell, kind_of(cell.type))


def named(walker: Walker, text: str, cell: Cell, kind: Kind) -> Value:
    """Returns the value that the host gets by writing `text`. It is not `known` if it is private to its class."""
    if not cell.text or not text:
        return Value(f"?{cell.label}", "name", kind=kind, known=False, place=cell)
    walker.learnt.names.update(IDENTIFIER.findall(text))
    is_local = cell.parent is None and not cell.declaration.is_global and not cell.type.is_reference
    changed = walker.known.changed.get((walker.site.statement.key,), ())
    if is_local and text == cell.text and not any(map(cell.overlaps, changed)):
        walker.trace.portable.add(text)
    return replace(values.name(text, kind), place=cell)


def _load_element(walker: Walker, element: Element, condition: Value, node: Node) -> Value:
    if node.type.sort in ("record", "container") and not node.type.is_plain:
        raise node.refusal(f"A `{node.type.name}` is copied, which is not plain data. Take a reference to it.")
    _record_access(walker, element, False, condition, node)
    array, subscripts = element.array, tuple(element.subscripts)
    is_written = any(array == written and element.may_meet(members) for written, members in walker.known.written)
    has_text = (array.text or array.subscripter) and element.parts == 1 and len(element.text) <= LONGEST_TEXT
    if not array.outer or is_written or not has_text or not node.type.is_number:
        return walker.unknown(node)
    walker.learnt.names.update(IDENTIFIER.findall(array.text or array.subscripter))
    return replace(values.derived(element.text, "load", subscripts, kind_of(node.type), "atom"), place=element)


def store(walker: Walker, location: Location, value: Value | Pointer, node: Node) -> None:
    for target in location.targets:
        if isinstance(target.place, Cell):
            _store_in_cell(walker, target.place, target.condition, value, node)
        elif isinstance(value, Pointer):
            raise node.refusal("A pointer is stored in an array. Store an index instead.")
        else:
            _record_access(walker, target.place, True, target.condition, node)


def touch(walker: Walker, location: Location, writes: bool, node: Node) -> None:
    """Records a read or a write of unknown bytes. `node` need not have the location's type."""
    for target in location.targets:
        if isinstance(target.place, Element):
            _record_access(walker, target.place, writes, target.condition, node)
        elif writes:
            unknown = replace(walker.unknown(node, "bytes"), kind=kind_of(target.place.type))
            _store_in_cell(walker, target.place, target.condition, unknown, node)
        else:
            _record_use(walker, target.place, False, node)


def _store_in_cell(walker: Walker, cell: Cell, condition: Value, value: Value | Pointer, node: Node) -> None:
    _record_use(walker, cell, True, node)
    for loop in walker.loops:
        walker.learnt.changed.setdefault(loop, set()).add(cell)
    held = walker.state.held
    for outdated in [other for other in held if other.overlaps(cell) and other != cell]:
        del held[outdated]
    if condition == TRUE:
        held[cell] = value
        walker.state = replace(walker.state, assigned=walker.state.assigned | {cell})
    else:
        old = current(walker, cell, node)
        new = chosen(condition, value, old, walker.unknown(node, "stored"))
        held[cell] = old if isinstance(new, Location) else new


def _update_of(walker: Walker, node: Node) -> Update | None:
    """Returns the current update if the node names its target."""
    return walker.update if walker.update and node.bare.key in walker.update.mentions else None


def _record_access(walker: Walker, element: Element, writes: bool, condition: Value, node: Node) -> None:
    if node.type.is_volatile:
        raise node.refusal(f"`{element.array.label}` is volatile, which means nothing on a copy.")
    if not element.array.outer:
        return
    if writes and walker.in_head:
        raise node.refusal(f"The head of the loop writes `{element.array.label}`. Do that in its body.")
    if writes:
        walker.learnt.written.add((element.array, element.members))
    if not walker.in_head and not walker.state.dead:
        context = narrowed(walker.state.context, condition)
        is_partial = element.parts > 1
        whole = _around_part(walker, element) if is_partial else element
        walker.trace.accesses.append(Access(whole, writes, _update_of(walker, node), context, node, is_partial))


def _record_use(walker: Walker, cell: Cell, writes: bool, node: Node) -> None:
    if not cell.outer:
        return
    if cell.type.is_volatile:
        raise node.refusal(f"`{cell.label}` is volatile, which means nothing on a copy.")
    if not cell.is_pointer and not cell.type.is_small_value:
        raise node.refusal(f"`{cell.label}` is used as a whole, and a kernel cannot take a `{cell.type.name}`.")
    exposed = not writes and not _is_assigned(cell, walker.state.assigned)
    use = Use(cell, writes, _update_of(walker, node), exposed, node, walker.state.context, walker.in_head)
    walker.trace.uses.append(use)


def _is_assigned(cell: Cell, assigned: frozenset[Cell]) -> bool:
    """Whether the cell has been written as a whole, or member by member."""
    if not assigned.isdisjoint(cell.lineage):
        return True
    fields = cell.type.fields if cell.type.sort == "record" else []
    keys = {written.key for written in assigned}
    return bool(fields) and all((*cell.key, field.spelling) in keys for field, _ in fields)
