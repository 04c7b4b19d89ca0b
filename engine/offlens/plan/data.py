"""What a kernel copies, allocates and has the host scan, at the sizes of the run."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from offlens.kernel.kernel import Array, Direction, Kernel, Purpose, Size
from offlens.measured.profile import Check, Instance, MemoryObject, Span
from offlens.plan.locating import Located, locate
from offlens.plan.tree import LoopTree
from offlens.polyhedra.polynomial import Polynomial

# What the host's scans take. `docs/model.md` says how they were measured.
_EXTENT_VISIT_S = 1e-9
_CLASH_VISIT_S = (2e-9, 20e-9)  # at least and at most
_REHEARSAL_VISIT_S = 4e-9
_FRESH_BYTE_S = 0.5e-9  # of the table of owners, whose pages are new in each call
_OWNER_BYTES = 8
_OWNERS_PER_PAGE = 512


@dataclass(frozen=True)
class Copied:
    """An array or a variable. Bytes are summed over launches."""

    name: str
    object: int | None  # that it lies in, if the run touched it
    size_bytes: float  # in one launch
    to_device_bytes: float
    from_device_bytes: float
    count: float  # of the times that it is put on the device
    can_stay: bool  # on the device from one launch to the next
    is_variable: bool = False
    is_on_heap: bool = False
    is_left_out: bool = False  # of the port's data regions, though it is an array of some size


@dataclass(frozen=True)
class DataPlan:
    """Of one loop instance, with nothing kept on the device between launches."""

    copied: tuple[Copied, ...]
    spans: tuple[Span, ...]  # the same by object, which is how data is followed from loop to loop
    scratch_bytes: float = 0.0  # in one launch
    allocations: float | None = None  # not known without a Kernel
    scan_s: float = 0.0
    tests: tuple[str, ...] = ()  # that the host makes first
    heap_extents_s: float = 0.0  # the part of the scans that shared memory does without
    scanned: tuple[int, ...] = ()  # the objects that the scans may read
    peeks: float = 0.0  # elements of the kernel's arrays on the heap that the host reads, in all launches

    @property
    def left_out(self) -> set[int | None]:
        """The objects that it copies at each launch, whatever other kernels keep."""
        kept = {item.object for item in self.copied if item.can_stay}
        return {item.object for item in self.copied if item.is_left_out} - kept

    @property
    def resident_bytes(self) -> float:
        return self.scratch_bytes + sum(item.size_bytes for item in self.copied)


def is_tracked(memory: MemoryObject) -> bool:
    """Whether the counting run tells it from other objects."""
    return memory.kind not in ("small", "stack")


def is_on_heap(memory: MemoryObject) -> bool:
    return memory.kind in ("heap", "small")


def needs_shared(kernel: Kernel) -> bool:
    return any(array.needs_shared for array in kernel.arrays)


def data_of_spans(head: Instance, objects: Sequence[MemoryObject], scales: Sequence[float]) -> DataPlan:
    """For a loop without a Kernel: what it was seen to touch, which is the least that any port must copy."""
    spans = tuple(_scaled(span, scales[span.object]) for span in head.spans)
    copied = []
    for span in spans:
        memory, size_bytes = objects[span.object], span.touched_bytes / head.calls
        moved = span.needed_bytes, span.written_bytes
        item = Copied(memory.name, span.object, size_bytes, *moved, span.instances, is_tracked(memory))
        copied.append(replace(item, is_on_heap=is_on_heap(memory)))
    return DataPlan(tuple(copied), spans)


def _scaled(span: Span, scale: float) -> Span:
    sizes = span.needed_bytes * scale, span.written_bytes * scale, span.touched_bytes * scale
    return Span(span.object, span.instances, *sizes)


class KernelData:
    """Evaluates a Kernel for one instance of its loop."""

    def __init__(
        self,
        tree: LoopTree,
        root: int,
        kernel: Kernel,
        objects: Sequence[MemoryObject],
        scales: Sequence[float],
        check: Check | None,
    ) -> None:
        self._check = check
        self._tree, self._root, self._kernel, self._objects, self._scales = tree, root, kernel, objects, scales
        self._head, self._members = tree.instances[root], [tree.instances[index] for index in tree.subtree(root)]
        self._spans = {span.object: span for span in self._head.spans}
        self.located = locate(tree, root, kernel.arrays)
        self._object_of = {name: _main_object(accesses) for name, accesses in self.located.items()}
        self._arrays_in = Counter(self._object_of.values())

    def plan(self) -> DataPlan:
        launches, kernel = self._head.calls, self._kernel
        arrays = {array.name: self._copied(array) for array in kernel.arrays}
        copied = [item for item in arrays.values() if item.size_bytes]
        extents_s = {name: self._extent_scans_s(name) for name in arrays}
        heap_extents_s = sum(time_s for name, time_s in extents_s.items() if arrays[name].is_on_heap)
        scan_s = sum(extents_s.values()) + self._clash_scans_s(arrays) + self._rehearsals_s()
        if needs_shared(kernel):
            copied, scan_s, heap_extents_s = self._with_shared_heap(copied), scan_s - heap_extents_s, 0.0
        for variable in kernel.variables:
            if size := variable.size_bytes:
                moved = size * launches
                copied.append(Copied(variable.name, None, size, moved, moved, launches, False, is_variable=True))
        scratch = [arrays[array.name].size_bytes for array in kernel.arrays if array.is_scratch]
        work_items = self._iterations(kernel.nest[-1]) / launches
        return DataPlan(
            copied=tuple(copied),
            spans=tuple(self._widened(span, copied) for span in self._head.spans),
            scratch_bytes=sum(scratch) * work_items,
            allocations=launches * (len(copied) + len(scratch)),
            scan_s=scan_s,
            tests=kernel.tests,
            heap_extents_s=heap_extents_s,
            scanned=self._scanned() if scan_s else (),
            peeks=launches * sum(arrays[name].is_on_heap for name in kernel.peeked),
        )

    def _with_shared_heap(self, copied: Sequence[Copied]) -> list[Copied]:
        """Returns these copies with, in the place of the heap's, the spans that the loop touches there."""
        touched = data_of_spans(self._head, self._objects, self._scales).copied
        shared = {array.name for array in self._kernel.arrays if array.needs_shared}
        rest = [item for item in copied if not item.is_on_heap and item.name not in shared]
        taken = {item.object for item in rest}
        # A table and its rows are mentioned in one place, so either's accesses may be found under the other.
        reached = {found.access.object for accesses in self.located.values() for found in accesses} - taken
        return rest + [item for item in touched if item.is_on_heap or item.object in reached]

    def _scanned(self) -> tuple[int, ...]:
        """Returns the objects of the index arrays. Where none is known by name, all that the loop only reads."""
        names = {name for member in self._members for name in member.evidence.index_arrays}
        names.update(self._check.index_arrays if self._check else ())
        accesses = (access for member in self._members for access in member.accesses)
        indices = {access.object for access in accesses if access.variable in names}
        return tuple(sorted(indices or (span.object for span in self._head.spans if not span.written_bytes)))

    def _copied(self, array: Array) -> Copied:
        launches, index = self._head.calls, self._object_of[array.name]
        size = self._bytes(array, array.size)
        returned = self._bytes(array, array.returned, only_written=True) if array.returned else size
        overwritten = self._evaluated(array.overwritten.formula, roughly=True) if array.overwritten else None
        is_sent = array.direction is not Direction.OUT and not (overwritten and overwritten >= size)
        sent = size
        if array.is_sliced:
            sent = returned = min(size, self._slice_bytes(array))
        scale = 1.0 if index is None else self._scales[index]
        is_followed = index is None or is_tracked(self._objects[index])
        return Copied(
            name=array.name,
            object=index,
            size_bytes=size * scale,
            to_device_bytes=sent * scale * launches if is_sent else 0.0,
            from_device_bytes=0.0 if array.direction is Direction.IN else returned * scale * launches,
            count=launches,
            can_stay=is_followed and array.may_stay,
            is_on_heap=index is not None and is_on_heap(self._objects[index]),
            is_left_out=is_followed and not array.may_stay,
        )

    def _slice_bytes(self, array: Array) -> float:
        """Returns how far a loop around the kernel steps from one slice to the next, or infinity if none does."""
        accesses, around = self.located[array.name], len(list(self._tree.ancestors(self._root)))
        touched_bytes = max((found.span_bytes for found in accesses), default=math.inf)
        patterns = (pattern for found in accesses for pattern in found.access.patterns[::-1][:around] if pattern)
        return min((own.jump_bytes for own in patterns if own.jump_bytes >= touched_bytes), default=math.inf)

    def _bytes(self, array: Array, size: Size, only_written: bool = False) -> float:
        """Returns a size in the mean launch."""
        accesses = [found for found in self.located[array.name] if found.access.writes or not only_written]
        if size.is_conditional and not accesses:
            return 0.0
        index, most_bytes = self._object_of[array.name], size.most_bytes or math.inf
        by_formula = self._evaluated(size.formula, roughly=not accesses)
        if index is None or not accesses:  # the run never touched it, or the compiler kept it in registers
            return size.most_bytes if by_formula is None else min(by_formula, most_bytes)
        touched, memory = max(found.span_bytes for found in accesses), self._objects[index]
        if by_formula is not None:  # a port cuts what a condition might keep the loop from to the array's length
            return min(by_formula, most_bytes, max(memory.largest_bytes, touched) if memory.count else math.inf)
        if self._arrays_in[index] > 1 or not memory.count:  # the object is more than this array
            return touched
        if size.is_whole:
            # Objects from one site may differ in size, as the levels of a multigrid do. The trip counts then tell.
            share = self._head.iterations / self._head.calls / max(self._head.most_trips, 1)
            return max(touched, memory.largest_bytes * (share if memory.count > 1 else 1.0))
        span = self._spans.get(index)
        if span is None or round(span.instances) != self._head.calls:  # other calls had other objects
            return touched
        return max(touched, (span.written_bytes if only_written else span.touched_bytes) / self._head.calls)

    def _evaluated(self, formula: Polynomial | None, roughly: bool) -> float | None:
        """Where trip counts vary, the mean of a product is not that of the means. `roughly` takes it to be."""
        if formula is None:
            return None
        is_linear = all(len(monomial) < 2 for monomial, _ in formula.terms)
        trips = {}
        for symbol in formula.symbols:
            own = [instance for instance in self._members if instance.loop == int(symbol)]
            if not own:
                return None
            is_steady = min(instance.least_trips for instance in own) == max(instance.most_trips for instance in own)
            if not (is_steady or roughly or (is_linear and own == [self._head])):
                return None
            trips[symbol] = sum(instance.iterations for instance in own) / sum(instance.calls for instance in own)
        return max(formula.at(trips), 0.0)

    def _iterations(self, loop: int) -> int:
        return sum(instance.iterations for instance in self._members if instance.loop == loop)

    def _widened(self, span: Span, copied: Sequence[Copied]) -> Span:
        """Returns a measured span with what the port copies of its object besides."""
        span = _scaled(span, self._scales[span.object])
        inside = [item for item in copied if item.object == span.object]
        if len(inside) != 1 or not inside[0].can_stay:
            return span
        item, share = inside[0], span.instances / self._head.calls
        if any(array.is_sliced for array in self._kernel.arrays if array.name == item.name):  # it stays whole
            whole_bytes = item.size_bytes * item.count
            item = replace(item, to_device_bytes=whole_bytes, from_device_bytes=whole_bytes)
        return replace(
            span,
            needed_bytes=max(span.needed_bytes, item.to_device_bytes * share),
            written_bytes=max(span.written_bytes, item.from_device_bytes * share),
            touched_bytes=max(span.touched_bytes, item.size_bytes * span.instances),
        )

    def _extent_scans_s(self, array: str) -> float:
        scans = (scan for scan in self._kernel.scans if scan.purpose is Purpose.EXTENT and scan.array == array)
        return _EXTENT_VISIT_S * sum(self._iterations(scan.loop) for scan in scans)

    def _rehearsals_s(self) -> float:
        """In each launch the host follows one work-item through its temporaries."""
        visits = sum(self._iterations(scan.loop) for scan in self._kernel.scans if scan.purpose is Purpose.TEMPORARY)
        return _REHEARSAL_VISIT_S * visits * self._head.calls / max(self._iterations(self._kernel.nest[-1]), 1)

    def _clash_scans_s(self, arrays: dict[str, Copied]) -> float:
        """A scan for clashes follows the loop's own addresses, so a visit takes about as long as its iteration did."""
        scans = [scan for scan in self._kernel.scans if scan.purpose is Purpose.CLASH]
        visits, claimed = sum(self._iterations(scan.loop) for scan in scans), {scan.array for scan in scans}
        least_s, most_s = (visits * visit_s for visit_s in _CLASH_VISIT_S)
        clashes_s = min(max(self._tree.time_s[self._root], least_s), most_s)
        owners = 0.0
        for name in claimed:
            element_bytes = max((found.access.size_bytes for found in self.located[name]), default=_OWNER_BYTES)
            elements = arrays[name].size_bytes / element_bytes * self._head.calls
            owners += min(elements, visits * _OWNERS_PER_PAGE)
        return clashes_s + owners * _OWNER_BYTES * _FRESH_BYTE_S


def _main_object(accesses: Sequence[Located]) -> int | None:
    """The others are those of what is read on the way to an element, such as a container's own pointer."""
    return max(accesses, key=lambda found: found.span_bytes).access.object if accesses else None
