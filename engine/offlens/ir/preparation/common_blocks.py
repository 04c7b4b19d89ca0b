"""The members of Fortran's common blocks. flang has a block as one array of bytes, and its members as local names."""

import re
from collections import defaultdict

from offlens.common.places import Place
from offlens.ir.shape import CommonMember
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.layout import Layout
from offlens.ir.text.syntax import Module

_ADDRESS = r"(?:getelementptr [a-z ]*\(i8, ptr )?(@(?!_Q)\w+_)(?:, i64 (\d+)\))?"
_DECLARED = re.compile(rf"#dbg_declare\(ptr {_ADDRESS}, (!\d+),")
_IN_BLOCK = re.compile(rf"{_ADDRESS}(?![\w.])")


def common_members(module: Module, debug: DebugInfo) -> tuple[CommonMember, ...]:
    """Each reaches to the next. Of several names for one place, the first counts."""
    variables: dict[str, dict[int, str]] = defaultdict(dict)  # by block and offset
    for function in filter(debug.is_fortran, module.functions):
        for found in (_DECLARED.match(record) for block in function.blocks for record in block.records):
            if found and found[1] in module.globals:
                variables[found[1]].setdefault(int(found[2] or 0), found[3])
    members = []
    for block, by_offset in variables.items():
        starts = sorted(by_offset)
        for start, end in zip(starts, [*starts[1:], Layout(module).size(module.globals[block].type)], strict=True):
            node = by_offset[start]
            place = Place(debug.file(node), int(debug.node(node).get("line", 0)), 1, debug.variable_name(node))
            members.append(CommonMember(block, start, end - start, place))
    return tuple(members)


def member_named_by(constant: str, members: tuple[CommonMember, ...]) -> str:
    """Returns the name of the member that a constant address lies in, or nothing."""
    found = _IN_BLOCK.search(constant) if members else None
    block, offset = (found[1], int(found[2] or 0)) if found else ("", 0)
    inside = (own for own in members if own.block == block and 0 <= offset - own.offset_bytes < own.size_bytes)
    return next((own.declared.function for own in inside), "")
