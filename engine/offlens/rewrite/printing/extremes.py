"""What a minimum or a maximum does if it is NaN before the loop. OpenMP leaves that open for its reductions."""

import math

from offlens.kernel.c import libclang
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import OnNan


def may_start_as_nan(kernel: BoundKernel, cell: Cell) -> bool:
    """It cannot if it is a local variable that all other code only reads, or sets to a constant."""
    declaration, site = cell.declaration, kernel.site
    if cell.type.sort != "float":
        return False
    is_local = declaration.kind == "VAR_DECL" and not declaration.is_global and site.function.holds(declaration)
    if cell.parent or not is_local or cell.type.is_reference:
        return True
    if declaration.initialiser and not _is_number(declaration.initialiser):
        return True
    named = (node for node in site.function.walk() if node.kind == "DECL_REF_EXPR" and node.names(declaration))
    return not all(site.statement.holds(node) or _leaves_a_number(node) for node in named)


def keeps_nan(kernel: BoundKernel, cell: Cell) -> bool:
    """Whether all its updates are like `if (x > m) m = x`, which never replaces a NaN."""
    return all(use.update and use.update.on_nan is OnNan.SKIPS for use in kernel.trace.uses if use.cell == cell)


def needs_test(kernel: BoundKernel, cell: Cell) -> bool:
    """Whether only the serial loop gives the right result after a NaN."""
    return may_start_as_nan(kernel, cell) and not keeps_nan(kernel, cell)


def _is_number(node: Node) -> bool:
    constant = libclang.constant(node.cursor)
    return constant is not None and not math.isnan(constant)


def _leaves_a_number(mention: Node) -> bool:
    user = mention.parent
    if user is None or user.kind == "UNEXPOSED_EXPR":  # the conversion that reads it
        return True
    is_assigned = user.kind == "BINARY_OPERATOR" and user.operator == "=" and user.parts[0] is mention
    return is_assigned and _is_number(user.parts[1])
