"""From a loop or an array statement in Fortran to its Kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offlens.kernel.fortran import lowering, scalars, tree
from offlens.kernel.fortran.arrays import ArrayPlanner, Sharing
from offlens.kernel.fortran.bound import BoundKernel, Mapped
from offlens.kernel.fortran.overlaps import layouts
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.regions import Level, Region, region_of, with_body_joined
from offlens.kernel.fortran.sizes import Sizes
from offlens.kernel.fortran.spelling import in_fortran
from offlens.kernel.fortran.statements import all_written
from offlens.kernel.fortran.subject import Subject, mention
from offlens.kernel.fortran.trace import Access, Trace
from offlens.kernel.fortran.tree import Sort
from offlens.kernel.fortran.walking import walk
from offlens.kernel.kernel import Array, Direction, Kernel, Role, Variable
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Options, Request
from offlens.kernel.symbolic.values import Value
from offlens.measured.profile import NO_LOOP, Loop

_MOST_DIMENSIONS = 3  # of a range


def make_kernel(reader: Reader, request: Request, options: Options) -> BoundKernel:
    """`do` loops stay as they are written, so the range is those that can be collapsed, in their order."""
    loops = reader.program.loops
    region = region_of(reader, loops[request.loop - 1])
    bound = _with_body_joined(region, request, options) or _of_region(region, request, options)
    kernel = bound.stated
    warnings = [*kernel.warnings, *_other_warnings(bound)]
    if not kernel.warnings and kernel.range != request.range:
        warnings.insert(0, _advice(kernel, request, loops))
    return replace(bound, stated=replace(kernel, warnings=tuple(warnings)))


def _of_region(region: Region, request: Request, options: Options) -> BoundKernel:
    trace, expressions = walk(region.reader, region.nest, region.scope)
    region.scope.symbols |= trace.imports
    _check_existence(region, trace)
    if region.is_lowered or region.joined:
        _check_effects(region, trace)
    return _over_most(Subject(region, trace, expressions, (), request), region.collapsible(request.range), options)


def _with_body_joined(region: Region, request: Request, options: Options) -> BoundKernel | None:
    """Where a test fails, the host runs the loops in order. That is the statement only if nothing can overlap."""
    joined = with_body_joined(region, request.range)
    try:
        bound = joined and _of_region(joined, request, options)
    except Refusal:
        return None
    is_whole = bound and bound.levels[-1].loop is bound.region.joined
    return bound if bound and is_whole and all(test.startswith("is_contiguous") for test in bound.tests) else None


def _check_existence(region: Region, trace: Trace) -> None:
    """A port names `p%u` and `c(k)%u` ahead of the kernel, which only an unconditional access shows to be safe."""
    sure = [access.datum.designator.parts for access in trace.accesses if not _has_condition(access)]
    for datum, written in trace.named.items():
        leading = datum.designator.parts[:-1]
        may_not_exist = any(own.is_indirect or own.rank or "optional" in own.attributes for own in datum.symbols[:-1])
        if may_not_exist and trace.of(datum) and not any(parts[: len(leading)] == leading for parts in sure):
            raise region.refusal(
                f"`{datum}` is used under a condition only, so `{tree.Designator(leading)}` may not exist where the "
                "kernel is launched. Move the condition out of the loop.",
                written,
            )


def _has_condition(access: Access) -> bool:
    """One that only picks among the iterations, such as `i > 1`, does not count."""
    return any(isinstance(step, Value) and not (step.varies and step.known) for step in access.context)


def _check_effects(region: Region, trace: Trace) -> None:
    """An array statement calls a function once, or for its elements in order. Its kernel does neither."""
    own = all_written(region.statement)
    for access in trace.accesses:
        if access.writes and access.written not in own:
            raise region.refusal(f"A function in the array statement changes `{access.datum}`. Call it beforehand.")


def _over_most(subject: Subject, loops: Sequence[Sequence[Level]], options: Options) -> BoundKernel:
    """Returns the kernel over as many of the loops as are parallel for any input, from the outermost on."""
    try:
        return _over(replace(subject, levels=[level for levels in loops for level in levels]), options)
    except Refusal as refusal:
        if len(loops) == 1:
            raise
        warning = f"The loop of line {loops[-1][0].loop.written.line} stays serial. {refusal.reason}"
    bound = _over_most(subject, loops[:-1], options)
    return replace(bound, stated=replace(bound.stated, warnings=(warning,)))


def _over(subject: Subject, options: Options) -> BoundKernel:
    trace, written = subject.trace, subject.trace.written
    planner, sizes = ArrayPlanner(subject), Sizes(subject, options.extents)
    variables, shared = dict[Datum, Variable](), dict[Datum, Sharing]()
    for datum in trace.named:
        if not datum.is_scalar:
            sharing = planner.sharing(datum) if datum in written else Sharing()
            if sharing.is_private:
                variables[datum] = Variable(str(datum), Role.PRIVATE)
            else:
                shared[datum] = sharing
        elif datum in written:
            variables[datum] = scalars.classify(subject, datum)
    _check_threadprivate(subject, variables, shared)
    layout = layouts(subject, list(shared))
    arrays, mapped = [], []
    for datum in shared:
        size, subscripts = sizes.of(datum)
        direction = Direction.INOUT if datum in written else Direction.IN
        mentions = tuple(dict.fromkeys(map(mention, trace.of(datum))))
        section, keeps_last = subscripts and f"{datum}{subscripts}", shared[datum].keeps_last
        if keeps_last and datum in layout.packed:
            raise subject.region.refusal(f"`{datum}` is a temporary of each iteration, and may have strides.")
        is_own = datum in written and not (keeps_last or datum in layout.packed or layout.tests)
        slice = sizes.slice_of(datum) if is_own else ""
        array = Array(str(datum), direction, size, mentions, is_scratch=keeps_last, section=section)
        arrays.append(replace(array, is_sliced=bool(slice)))
        mapped.append(Mapped(datum, datum in written, datum in layout.packed, subscripts, keeps_last, slice))
    with_copies = [*variables, *(own.datum for own in mapped if own.keeps_last)]
    requires = [*trace.requires, *(condition for own in shared.values() for condition in own.requires)]
    tests = [*_shape_tests(subject.region), *layout.tests, *map(in_fortran, requires)]
    nest, range = _ids(subject)
    kernel = Kernel(
        loop=subject.request.loop,
        nest=nest,
        range=range,
        arrays=tuple(arrays),
        variables=tuple(variables.values()),
        accumulations=tuple(own.accumulation(datum) for datum, own in shared.items() if own.atomics),
        tests=tuple(dict.fromkeys(tests)),
    )
    atomics = [access for own in shared.values() for access in own.atomics]
    atomics += (access for datum, own in variables.items() if own.by_atomics for access in trace.of(datum))
    return BoundKernel(
        kernel,
        subject.region,
        tuple(subject.levels),
        trace,
        tuple(mapped),
        variables,
        atomics=tuple(dict.fromkeys(access.atomic for access in atomics if access.atomic)),
        unsized=tuple(datum for datum in with_copies if not _has_constant_size(subject, datum)),
        host_reads=_host_reads(subject, requires),
    )


def _check_threadprivate(subject: Subject, variables: dict[Datum, Variable], shared: dict[Datum, Sharing]) -> None:
    """No kernel may name such a variable, and threads may differ in its value. A temporary can have a stand-in."""
    trace = subject.trace
    for datum in (own for own in trace.named if "threadprivate" in own.symbols[0].attributes):
        name, variable = datum.symbols[0].name, variables.get(datum)
        is_private = variable and variable.role is Role.PRIVATE and not variable.needs_start
        if not is_private and not (datum in shared and shared[datum].keeps_last):
            raise subject.region.refusal(
                f"`{name}` is `threadprivate`, and is not just a temporary of each iteration. Use a plain variable."
            )
        if datum in trace.named_elsewhere or datum in trace.device_globals or datum.symbol.type.sort is Sort.DERIVED:
            raise subject.region.refusal(f"`{name}` is `threadprivate`. Pass it to the callee, or make it local.")


def _ids(subject: Subject) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns the nest and the range. Where the profile's loops are not the source's one by one, the request stands."""
    request, ids = subject.request, [level.id for level in subject.levels]
    if NO_LOOP in ids or len(ids) > _MOST_DIMENSIONS:
        loops = subject.region.reader.program.loops
        at_statement = subject.region.loop_ids(subject.region.statement.written)
        dimensions = (id for id in at_statement if loops[id - 1].nest == subject.region.loop.nest)
        return tuple(sorted({request.loop, *request.range, *dimensions})), request.range
    in_profile = [own for level in subject.levels for own in subject.region.loop_ids(level.loop.written)]
    return tuple(sorted(ids, key=in_profile.index)), tuple(ids)


def _shape_tests(region: Region) -> Iterator[str]:
    """An allocatable left side of another shape is for the host to allocate anew."""
    if region.allocated:
        for number, dimension in enumerate(lowering.dimensions(region.allocated.value, region.scope), 1):
            yield f"size({region.allocated.target}, {number}) == {dimension.extent}"


def _has_constant_size(subject: Subject, datum: Datum) -> bool:
    spans = subject.expressions.whole(datum).spans
    return all(span.first.constant is not None and span.last.constant is not None for span in spans)


def _host_reads(subject: Subject, requires: Sequence[Value]) -> tuple[str, ...]:
    named = subject.trace.named
    loads = [part.text for test in requires for part in test.walk() if part.operator == "load"]
    ends = [end for level in subject.levels for end in (level.range.first, level.range.last, level.range.step) if end]
    wholes = [*ends, *(subscript for datum in named for subscript in tree.children(datum.designator))]
    texts = [*loads, *(str(inner) for whole in wholes for inner in tree.below(whole))]
    return tuple(str(datum) for datum in named if any(text.startswith((f"{datum}(", f"{datum}%")) for text in texts))


def _advice(kernel: Kernel, request: Request, loops: Sequence[Loop]) -> str:
    lines = ", ".join(str(loops[loop - 1].line) for loop in request.range)
    how = "in that order" if set(kernel.range) == set(request.range) else "in that order, with nothing between them"
    return f"It would suit a GPU better if the loops of lines {lines} were nested {how}."


def _other_warnings(bound: BoundKernel) -> Iterator[str]:
    result, accumulated = bound.region.result, {accumulation.array for accumulation in bound.stated.accumulations}
    for datum in bound.trace.named:
        is_summed = datum in bound.variables and bound.variables[datum].operator in ("+", "*")
        if (is_summed or str(datum) in accumulated) and datum.symbol.type.sort is not Sort.INTEGER:
            name = result.reference.base if result else datum
            yield f"`{name}` is accumulated in another order, so its last digits may change."
    for callee in bound.callees:
        if callee.host and not callee.host.is_module:
            yield f"`{callee.name}` is a contained procedure, which GCC can call on a device only from -O1 on."
    for mapped in bound.mapped:
        if mapped.is_packed:
            yield (
                f"`{mapped.designator}` may be a section with strides, or overlap another array. So the host copies it "
                "at each launch, which the estimate leaves out."
            )
