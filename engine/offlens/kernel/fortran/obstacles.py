"""What keeps a loop off a device, whatever its dependences are."""

from offlens.kernel.fortran.nests import Nest
from offlens.kernel.fortran.symbols import Sort
from offlens.kernel.fortran.syntax import (
    ALTERNATIVES,
    CLOSINGS,
    LOOP_ENDS,
    LOOPS,
    OPENINGS,
    Node,
    Statement,
    below,
    kind,
    name_of,
)

_CONSTRUCTS = (*LOOPS, *LOOP_ENDS, *OPENINGS, *ALTERNATIVES, *CLOSINGS)
_PORTABLE = (*_CONSTRUCTS, "Assignment_Stmt", "If_Stmt", "Cycle_Stmt", "Exit_Stmt")
_FOR_THE_HOST = {"MATMUL", "RESHAPE", "SPREAD", "PACK", "UNPACK", "CSHIFT", "EOSHIFT", "TRANSPOSE", "TRIM"}
_UNMAPPED_ATTRIBUTES = {"pointer", "equivalence", "optional"}


def check(nest: Nest) -> None:
    """Raises a Refusal for the first obstacle."""
    lines = {statement.line for statement in nest.statements}
    if not nest.statements[0].control or len(lines) < len(nest.statements):
        raise nest.refusal("A directive needs a counted `do` loop, with one statement to a line. Write it so.")
    for statement in nest.statements:
        for node in below(statement.node):
            if reason := _obstacle(nest, statement, node):
                raise nest.refusal(reason, statement)
        for name in statement.names:
            symbol = nest.scope.symbol(name)
            unmapped = set(symbol.attributes & _UNMAPPED_ATTRIBUTES)
            if symbol.type.sort in (Sort.DERIVED, Sort.CHARACTER):
                unmapped.add(symbol.type.sort.value)
            if unmapped:
                reason = f"`{name}` is not mapped, being {min(unmapped)}. Pass it as a plain argument."
                raise nest.refusal(reason, statement)


def _obstacle(nest: Nest, statement: Statement, node: Node) -> str | None:
    form = kind(node)
    if form.endswith("_Stmt") and form not in _PORTABLE:
        keyword = str(node).split()[0].partition("(")[0].lower()
        return f"A `{keyword}` statement is not ported. Write it out, or move it out of the loop."
    if form == "Exit_Stmt" and (node.children[1] or len(nest.around(statement)) <= 1):
        return "`exit` leaves the loop, which a kernel cannot."
    if form == "Data_Ref":
        return f"`{node}` is a component. Pass it to a procedure that holds the loop."
    is_element_of_no_array = form == "Part_Ref" and not nest.scope.symbol(name_of(node)).rank
    if form in ("Function_Reference", "Structure_Constructor") or is_element_of_no_array:
        return f"The function `{node.children[0]}` is not ported. Write it out."
    if form == "Intrinsic_Name" and str(node) in _FOR_THE_HOST:
        return f"`{str(node).lower()}` needs the host's library. Write it out."
    return None
