"""Adds to flang's IR what the language promises and the analyses rely on."""

from offlens.ir.syntax import Function, Instruction, Module

PREFIX = "@offlens_fortran_"
# `runtime/fortran_intrinsics.c` has these as loops.
_REPLACED: tuple[str, ...] = ("Assign", "AssignTemporary", "MatmulReal4Real4", "MatmulReal8Real8")
_REPLACED += tuple(f"{name}Real{size}" for name in ("Sum", "DotProduct", "Maxval", "Minval") for size in (4, 8))


def prepare_fortran(module: Module, program: str) -> bool:
    """Returns whether the module now needs our intrinsics."""
    used = set()
    for function in module.functions:
        if function.name == "@_QQmain" and function.subprogram:
            module.rename_subprogram(function.subprogram, program)
        if function.name.startswith("@_FortranA") and function.subprogram:  # an intrinsic that flang wrote out
            module.move_to_file(function, "/usr/lib/flang/intrinsics")
        _forbid_overflow(function)
        module.spread_locations(function, ("load", "store"))  # so that each keeps its variable's name
        used |= _replace_intrinsics(function)
    declared = (line for line in module.lines if line.startswith("declare") and Function(line).name in used)
    module.lines += [_renamed(_without_debug(line)) for line in declared]
    return bool(used)


def _without_debug(declaration: str) -> str:
    return "declare " + declaration.split(" ", 3)[3] if declaration.startswith("declare !dbg") else declaration


def _renamed(text: str) -> str:
    return text.replace("@_FortranA", PREFIX, 1).replace(f"{{}} {PREFIX}", f"void {PREFIX}")


def _replace_intrinsics(function: Function) -> set[str]:
    used = set()
    for block in function.blocks:
        for at, call in enumerate(block.instructions):
            if call.callee.removeprefix("@_FortranA") in _REPLACED:
                used.add(call.callee)
                text = _renamed(call.text)
                block.instructions[at] = Instruction(
                    text.partition(" = ")[2] if call.parts.type == "{}" else text, block
                )
    return used


def _forbid_overflow(function: Function) -> None:
    """In counters and subscripts. Other arithmetic is left alone: random generators count on it wrapping around."""
    definitions = function.definitions()
    pending = [value for i in function.instructions() if i.opcode in ("sext", "phi") for value in i.values]
    counters = {name for name, each in definitions.items() if each.opcode == "phi"}
    pending += [name for name, each in definitions.items() if each.opcode == "trunc" and each.values[0] in counters]
    for each in (definitions.pop(value, None) for value in pending):
        is_arithmetic = each and (
            each.opcode in ("add", "sub", "mul") or each.opcode == "trunc" and each.values[0] in counters
        )
        if each and is_arithmetic and not each.parts.flags:
            changed = Instruction(each.text.replace(f"= {each.opcode} ", f"= {each.opcode} nsw ", 1), each.block)
            each.block.instructions[each.block.instructions.index(each)] = changed
            pending += each.values
