"""From a loop in Fortran to its Kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offlens.kernel.fortran import obstacles, scalars
from offlens.kernel.fortran.arrays import ArrayPlanner
from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Sort
from offlens.kernel.fortran.trace import Trace, walk
from offlens.kernel.kernel import Accumulation, Array, Kernel, Variable
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Options, Request, Trust
from offlens.measured.profile import Loop


def make_kernel(reader: Reader, request: Request, options: Options) -> Kernel:
    """The loops stay as they are written, so the range is those that can be collapsed, in their order."""
    loops = reader.program.loops
    loop = loops[request.loop - 1]
    nest = Nest(reader.procedure(loop), loop, loops)
    obstacles.check(nest)
    collapsible = nest.collapsible(request.range)
    kernel = _over_most(nest, walk(nest), collapsible, request, options)
    warnings = [*kernel.warnings, *_rounding_warnings(nest, kernel)]
    if not kernel.warnings and kernel.range != request.range:
        warnings.insert(0, _advice(kernel, request, loops))
    return replace(kernel, warnings=tuple(warnings))


def _over_most(nest: Nest, trace: Trace, collapsed: Sequence[Do], request: Request, options: Options) -> Kernel:
    """Returns the kernel over as many of the loops as are parallel for any input, from the outermost on."""
    is_in_doubt = request.trust is Trust.ANY_INPUT and any(do.id in request.unproved_loops for do in collapsed)
    try:
        return _over(
            nest, trace, collapsed, replace(request, trust=Trust.ONE_INPUT) if is_in_doubt else request, options
        )
    except Refusal as refusal:
        if len(collapsed) == 1:
            raise
        warning = f"The loop of line {collapsed[-1].head.line} stays serial. {refusal.reason}"
    return replace(_over_most(nest, trace, collapsed[:-1], request, options), warnings=(warning,))


def _over(nest: Nest, trace: Trace, collapsed: Sequence[Do], request: Request, options: Options) -> Kernel:
    planner = ArrayPlanner(nest, trace, collapsed, request, options.extents)
    placed, accumulations = list[Array | Variable](), list[Accumulation]()
    for name in dict.fromkeys(name for statement in nest.statements for name in statement.names):
        symbol = nest.scope.symbol(name)
        if symbol.rank and "parameter" not in symbol.attributes:
            array, accumulation = planner.place(name)
            placed.append(array)
            if accumulation:
                accumulations.append(accumulation)
        elif name in nest.written:
            placed.append(scalars.classify(nest, collapsed, request, name))
    ids = tuple(do.id for do in collapsed)
    return Kernel(
        loop=request.loop,
        nest=ids,
        range=ids,
        arrays=tuple(array for array in placed if isinstance(array, Array)),
        variables=tuple(variable for variable in placed if isinstance(variable, Variable)),
        accumulations=tuple(accumulations),
    )


def _advice(kernel: Kernel, request: Request, loops: Sequence[Loop]) -> str:
    lines = ", ".join(str(loops[loop - 1].line) for loop in request.range)
    how = "in that order" if set(kernel.range) == set(request.range) else "in that order, with nothing between them"
    return f"It would suit a GPU better if the loops of lines {lines} were nested {how}."


def _rounding_warnings(nest: Nest, kernel: Kernel) -> Iterator[str]:
    combined = [variable.name for variable in kernel.variables if variable.operator in ("+", "*")]
    for name in (*combined, *(accumulation.array for accumulation in kernel.accumulations)):
        if nest.scope.symbol(name).type.sort is not Sort.INTEGER:
            yield f"`{name}` is accumulated in another order, so its last digits may change."
