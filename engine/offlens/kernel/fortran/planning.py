"""From a loop in Fortran to its Kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offlens.kernel.fortran import obstacles, scalars
from offlens.kernel.fortran.arrays import ArrayPlanner
from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Sort
from offlens.kernel.fortran.syntax import names
from offlens.kernel.fortran.trace import Trace, walk
from offlens.kernel.kernel import Accumulation, Array, Kernel, Variable
from offlens.kernel.request import Options, Request
from offlens.measured.profile import Loop


def make_kernel(reader: Reader, request: Request, options: Options) -> Kernel:
    """The loops stay as they are written, so the range is those that can be collapsed, in their order."""
    loops = reader.program.loops
    loop = loops[request.loop - 1]
    nest = Nest(reader.procedure(loop), loop, loops)
    obstacles.check(nest)
    kernel = _over(nest, walk(nest), nest.collapsible(request.range), request, options)
    return replace(kernel, warnings=(*_advice(kernel, request, loops), *_rounding_warnings(nest, kernel)))


def _over(nest: Nest, trace: Trace, collapsed: Sequence[Do], request: Request, options: Options) -> Kernel:
    planner = ArrayPlanner(nest, trace, collapsed, request, options.extents)
    placed, accumulations = list[Array | Variable](), list[Accumulation]()
    for name in dict.fromkeys(name for statement in nest.statements for name in names(statement.node)):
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


def _advice(kernel: Kernel, request: Request, loops: Sequence[Loop]) -> Iterator[str]:
    if kernel.range != request.range:
        lines = ", ".join(str(loops[loop - 1].line) for loop in request.range)
        how = "in that order" if set(kernel.range) == set(request.range) else "in that order, with nothing between them"
        yield f"It would suit a GPU better if the loops of lines {lines} were nested {how}."


def _rounding_warnings(nest: Nest, kernel: Kernel) -> Iterator[str]:
    combined = [variable.name for variable in kernel.variables if variable.operator in ("+", "*")]
    for name in (*combined, *(accumulation.array for accumulation in kernel.accumulations)):
        if nest.scope.symbol(name).type.sort is not Sort.INTEGER:
            yield f"`{name}` is accumulated in another order, so its last digits may change."
