"""From a loop in C or C++ to its Kernel."""

from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.abilities import Abilities
from offlens.kernel.c import errno_reads, inspectors, overlaps, scalars, threads
from offlens.kernel.c.arrays import ArrayPlanner
from offlens.kernel.c.bound import BoundArray, BoundKernel, BoundVariable, ElementReduction
from offlens.kernel.c.nests import check_nest, inner_loop, trip_counts
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.pragmas import is_offloaded_elsewhere
from offlens.kernel.c.sharing import Sharing
from offlens.kernel.c.sources import Site, Sources
from offlens.kernel.c.trace import Trace
from offlens.kernel.c.walk.walking import walk
from offlens.kernel.kernel import Kernel, Purpose, Role, Scan, Size, Variable
from offlens.kernel.refusal import Refusal, together
from offlens.kernel.request import Options, Request
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import Value

_MESSAGES = "Each of its messages to stderr is printed once after the kernel, however many iterations reach it."


def make_kernels(
    sources: Sources, request: Request, options: Options, whole: frozenset[Cell] = frozenset()
) -> list[BoundKernel]:
    """Returns one for each instantiation of the loop's function. What the first states holds for all.

    `whole` are the objects that the kernel gets with their own type, so that their member functions need no copies.
    """
    sites = sources.sites(sources.program.loops[request.loop - 1])
    threads.check_site(sites[0], request)
    kernels = [make_kernel(sources, site, request, options, whole) for site in sites]
    threads.check_kernel(kernels[0])
    errno_reads.check_kernel(sources, kernels[0])
    return [replace(kernels[0], stated=_for_all([kernel.stated for kernel in kernels])), *kernels[1:]]


def _for_all(instantiations: Sequence[Kernel]) -> Kernel:
    """Returns the first, without the formulas that do not hold for the others, whose elements have other sizes."""
    arrays = []
    for array in instantiations[0].arrays:
        if not all(array in other.arrays for other in instantiations):
            array = replace(array, size=Size(is_whole=array.size.is_whole), returned=array.returned and Size())
        arrays.append(array)
    return replace(instantiations[0], arrays=tuple(arrays))


def make_kernel(
    sources: Sources, site: Site, request: Request, options: Options, whole: frozenset[Cell] = frozenset()
) -> BoundKernel:
    """An inner loop that cannot be a part of the range stays serial, with a warning."""
    nest, why = [site.statement], "it is not the last statement of the loop around it, in the same function"
    while (inner := inner_loop(nest[-1])) and sources.loop_id(inner) in request.range:
        nest.append(inner)
    while True:
        loops = (request.loop, *map(sources.loop_id, nest[1:]))
        try:
            trace = walk(sources, site, nest, options.abilities, options.with_gaps, whole)
            kernel = replace(_from_trace(site, trace, loops, request, options), whole=whole)
            break
        except Refusal as refusal:
            if len(nest) == 1:
                found = [refusal, *_other_obstacles(sources, site, options.abilities, refusal)]
                raise together(sorted(found, key=lambda own: (own.file != site.loop.file, own.line))) from None
            nest, why = nest[:-1], refusal.reason
    if is_offloaded_elsewhere(site.statement):
        warning = (
            "Another configuration offloads this loop by a pragma, which the port replaces. Check its data clauses."
        )
        kernel = replace(kernel, stated=replace(kernel.stated, warnings=(*kernel.stated.warnings, warning)))
    if serial := [sources.program.loops[loop - 1] for loop in request.range if loop not in loops]:
        warning = f"The loop at {serial[0].position} is parallel too, but stays serial: {why.rstrip('.')}."
        return replace(kernel, stated=replace(kernel.stated, warnings=(*kernel.stated.warnings, warning)))
    return kernel


def _other_obstacles(sources: Sources, site: Site, abilities: Abilities, known: Refusal) -> list[Refusal]:
    """Returns all that a walk cannot follow, if it goes on past each."""
    try:
        found = walk(sources, site, [site.statement], abilities, True, frozenset()).gaps
    except Refusal as refusal:
        found = [refusal]
    return [refusal for refusal in found if refusal.reason not in known.reason]


def _from_trace(site: Site, trace: Trace, nest: tuple[int, ...], request: Request, options: Options) -> BoundKernel:
    counts = trip_counts(trace)
    check_nest(trace)
    sharing = Sharing(site, trace, request, Polyhedra())
    planner = ArrayPlanner(site, trace, options, sharing)
    try:
        written = scalars.classify(site, trace, request, options.abilities)
        nan_updates = scalars.nan_updates(site, trace, options.abilities)
    except Refusal as refusal:
        try:
            planner.arrays()
        except Refusal as other:
            raise together([refusal, other]) from None
        raise
    arrays = planner.arrays()
    element_reductions, atomics = sharing.reductions_and_atomics()
    pairs = overlaps.may_overlap(trace, arrays, written, not options.abilities.allows_overlapping_copies)
    overlapping = list(dict.fromkeys(place for pair in pairs for place in pair))
    needed = [
        *trace.requires,
        *sharing.requires,
        *(condition for array in arrays for condition in array.extent.requires),
    ]
    requires = tuple(dict.fromkeys(needed))
    may_be_same = [array.cell for array in arrays if array.cell in overlapping and not array.stated.is_scratch]
    has_steps = options.abilities.allows_overlapping_copies and not nan_updates
    stated = Kernel(
        loop=request.loop,
        nest=nest,
        range=tuple(loop for loop in request.range if loop in nest),
        arrays=tuple(array.stated for array in arrays),
        variables=(
            *(variable.stated for variable in written),
            *([Variable("is_nan", Role.FLAG, scalars.FLAG_BYTES, is_live=True)] if nan_updates else []),
            *_own_variables(
                trace, planner.local_arrays, () if options.abilities.reduces_elements else element_reductions
            ),
        ),
        accumulations=sharing.accumulations(atomics),
        scans=_scans(arrays, sharing),
        tests=(*(condition.text for condition in requires), *_tests_of_overlap(overlapping)),
        peeked=_peeked(arrays, (*counts, *trace.requires, *sharing.requires)),
        warnings=(*_warnings(arrays, written, sharing), *([_MESSAGES] if trace.messages else [])),
    )
    return BoundKernel(
        stated=stated,
        site=site,
        trace=trace,
        counts=counts,
        arrays=tuple(arrays),
        local_arrays=tuple(planner.local_arrays),
        scalars=tuple(written),
        element_reductions=element_reductions,
        atomics=atomics,
        parallel_if=tuple(dict.fromkeys((*trace.requires, *sharing.requires))),
        rehearsed=tuple(sharing.rehearsed),
        claimed=tuple(sharing.claimed),
        overlaps=tuple(pairs),
        in_step=sharing.in_step(may_be_same) if has_steps else frozenset(),
        nan_updates=nan_updates,
        gaps=(*trace.gaps, *planner.gaps),
    )


def _own_variables(trace: Trace, local_arrays: Sequence[Cell], sums: Sequence[ElementReduction]) -> list[Variable]:
    """Returns those that the port declares. `sums` are the elements that are reduced in a variable."""
    variables = [Variable(cell.label, Role.PRIVATE) for cell in local_arrays]
    if trace.messages:
        variables.append(Variable("messages", Role.FLAG, scalars.FLAG_BYTES, is_live=True))
    if trace.exits:
        variables.append(Variable("failure", Role.FLAG, scalars.FLAG_BYTES, is_live=True))
    for reduction in sums:
        update = reduction.updates[0]
        size_bytes = update.target.type.size_bytes
        variables.append(Variable(reduction.element.text, Role.REDUCTION, size_bytes, update.operator, is_live=True))
    return variables


def _scans(arrays: Sequence[BoundArray], sharing: Sharing) -> tuple[Scan, ...]:
    scans: list[Scan] = []
    for array in arrays:
        if array.cell in sharing.rehearsed:
            # One call of a function has the same loops as the next, and their counts hold both.
            places = {(access.mention, inspectors.innermost_loop(access.context)) for access in array.extent.inspected}
            loops = sorted(loop for _, loop in places if loop)
            scans += (Scan(array.stated.name, Purpose.TEMPORARY, loop) for loop in loops)
            continue
        for visit in dict.fromkeys(map(inspectors.extent_visit, array.extent.inspected)):
            if loop := inspectors.innermost_loop(visit.context):
                scans.append(Scan(array.stated.name, Purpose.EXTENT, loop))
    visits = {(access.element, inspectors.claim_context(access, sharing.counters)) for access in sharing.claimed}
    clashes = [
        Scan(element.array.label, Purpose.CLASH, inspectors.innermost_loop(context)) for element, context in visits
    ]
    return (*scans, *sorted(clashes, key=lambda scan: (scan.array, scan.loop)))


def _peeked(arrays: Sequence[BoundArray], worked_out: Sequence[Value]) -> tuple[str, ...]:
    read = {part.place.array for value in worked_out for part in value.walk() if isinstance(part.place, Element)}
    return tuple(array.stated.name for array in arrays if array.cell in read)


def _tests_of_overlap(overlapping: Sequence[Cell | Element]) -> list[str]:
    names = [place.label if isinstance(place, Cell) else place.text for place in overlapping]
    return [f"{', '.join(names)} do not overlap"] if names else []


def _warnings(arrays: Sequence[BoundArray], written: Sequence[BoundVariable], sharing: Sharing) -> tuple[str, ...]:
    rounded = []
    for variable in written:
        if variable.stated.operator in ("+", "*") and variable.cell.type.sort == "float":
            rounded.append(variable.cell.label)
    for access in sharing.shared:
        if access.operator in ("+", "*") and access.node.type.sort == "float":
            rounded.append(access.element.array.label)
    warnings = []
    if names := ", ".join(f"`{name}`" for name in dict.fromkeys(rounded)):
        warnings.append(
            f"Floating-point numbers are accumulated in {names} in another order, so the last digits change."
        )
    if names := ", ".join(f"`{array.cell.label}`" for array in arrays if array.extent.assumed):
        warnings.append(
            f"The port takes {names} to be as long as if the conditions in the loop always held. "
            "For one that may be shorter, give --extent NAME=COUNT."
        )
    return tuple(warnings)
