"""Whether a kernel can make the objects that it uses anew with their own types, so that their functions can be called.

Such a stand-in has only the members that the kernel uses, and pointers that lead to the device's arrays.
"""

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.types import Type

THIS = ("this", "*")
_MOST_OBJECT_BYTES, _MOST_ARRAY_BYTES = 2048, 128  # of what each work-item makes anew


def type_name(type: Type) -> str:
    return type.name.replace("(anonymous namespace)::", "")


def is_in_stand_in(member: Cell, kernel: BoundKernel) -> bool:
    """Of `this`, only the members that a callee names are. The loop itself has each under its bare name."""
    if member.parent is None or member.parent.key != THIS:
        return True
    return any(member.name in callee.definition.members_named for callee in kernel.trace.callees.values())


def can_have_own_types(kernel: BoundKernel) -> bool:
    trace = kernel.trace
    used = (*trace.arrays, *(use.cell for use in trace.uses if not use.in_head), *trace.methods, *trace.passed)
    for cell in {link for own in used if not own.table for link in own.lineage}:
        holder = cell.parent
        if holder is None or cell.name == "*" or holder.type.sort != "record":
            continue
        if not kernel.whole.isdisjoint(holder.lineage):
            continue
        if all(is_in_stand_in(link, kernel) for link in cell.lineage) and not _can_be_set(cell, holder, kernel):
            return False
    return not kernel.site.cxx or _takes_stand_ins(kernel)


def _can_be_set(member: Cell, holder: Cell, kernel: BoundKernel) -> bool:
    type = holder.type
    if "(" in type_name(type) or type.size_bytes > _MOST_OBJECT_BYTES or type.library_name or type.bases:
        return False
    fixed = {field.spelling for field, own in type.fields if own.is_const or own.is_reference}
    if member.name in fixed or (fixed and not kernel.site.cxx):
        return False
    if member.type.sort == "array" and member in kernel.trace.arrays and not _is_small_input(member, kernel):
        return False
    if not kernel.site.cxx:
        return True
    scopes = kernel.site.function.scopes
    is_own_class = bool(scopes) and scopes[0] == type.declaration
    is_visible = is_own_class or member.declaration.cursor.access_specifier.name == "PUBLIC"
    is_plain = not member.type.library_name and member.type.sort != "container"
    is_plain &= member.type.sort != "record" or member.type.is_plain or bool(member.type.written.is_pod())
    changed = (*(scalar.cell for scalar in kernel.scalars), *kernel.local_arrays)
    return is_visible and is_plain and not member.by_accessor and not any(map(member.overlaps, changed))


def _is_small_input(member: Cell, kernel: BoundKernel) -> bool:
    """Whether a work-item may have its own copy of an array that lies in an object."""
    is_small = member.type.kind == "CONSTANTARRAY" and member.type.size_bytes <= _MOST_ARRAY_BYTES
    return is_small and member.type.element.is_number and not kernel.writes(member) and member not in kernel.may_overlap


def _takes_stand_ins(kernel: BoundKernel) -> bool:
    """Whether all that the callees get in the place of an argument is such an object, and no pointer for a vector."""
    for callee in kernel.trace.callees.values():
        for type in (callee.definition.parameters[number].type for number in callee.loose):
            target = type.element if type.sort == "pointer" and not type.library_name else type
            if target.sort != "record" or target.library_name or not (type.is_reference or target is not type):
                return False
    for node in kernel.site.statement.walk():
        if node.kind == "CXX_THIS_EXPR":
            user = next(around for around in node.ancestors() if around.bare is not node)
            if user.kind != "MEMBER_REF_EXPR":
                return False
        elif (
            node.kind == "MEMBER_REF_EXPR" and node.starts_in_macro and node.target and node.target.kind != "FIELD_DECL"
        ):
            return False
    return True
