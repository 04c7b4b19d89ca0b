"""Adds to flang's IR what the language promises and the analyses rely on."""

from collections import defaultdict

from offlens.ir.flow import Flow, NaturalLoop
from offlens.ir.preparation.array_statements import fuse_array_statements
from offlens.ir.text.syntax import Block, Function, Instruction, Module

PREFIX = "@offlens_fortran_"
_WIDEN_STACK = "@offlens.fortran.widen_stack"  # in `runtime/common/fortran_arrays.c`
_ARITHMETIC = ("add", "sub", "mul")
# `runtime/fortran/intrinsics.c` has these as loops.
_REPLACED: tuple[str, ...] = ("Assign", "AssignTemporary", "MatmulReal4Real4", "MatmulReal8Real8")
_REPLACED += tuple(f"{name}Real{size}" for name in ("Sum", "DotProduct", "Maxval", "Minval") for size in (4, 8))


def prepare_fortran(module: Module, program: str) -> bool:
    """Changes flang's module in place, and returns whether it now needs our intrinsics."""
    used, has_assignments = set(), fuse_array_statements(module)
    for function in module.functions:
        if function.name == "@_QQmain" and function.subprogram:
            module.rename_subprogram(function.subprogram, program)
        if function.name.startswith("@_FortranA") and function.subprogram:  # an intrinsic that flang wrote out
            module.move_to_file(function, "/usr/lib/flang/intrinsics")
        _forbid_overflow(function)
        _separate_nested_headers(function)
        module.spread_locations(function, ("load", "store"))  # so that each keeps its variable's name
        used |= _replace_intrinsics(function)
    if any(function.name == "@_QQmain" for function in module.functions):
        module.lines.append(f"declare void {_WIDEN_STACK}()")
        module.add_constructor(_WIDEN_STACK)
    declared = (line for line in module.lines if line.startswith("declare") and Function(line).name in used)
    module.lines += [_renamed(_without_debug(line)) for line in declared]
    return bool(used) or has_assignments


def fix_do_variables(module: Module) -> None:
    """Nothing in a `do` loop may change its variable, so the next value follows from the one that it started with.

    flang reads the variable back from memory instead, where a call might seem to have changed it.
    """
    for function in module.functions:
        definitions = function.definitions()
        for loop in Flow(function).loops:
            body = [block for block in loop.blocks if block.name in loop.header.terminator.targets[:1]]
            stores = [
                instruction for block in body for instruction in block.instructions if instruction.opcode == "store"
            ]
            for phi in loop.header.phis:
                if stores and stores[0].values[0] == phi.result:
                    _step_from(phi, stores[0].values[1], loop, definitions)


def _step_from(phi: Instruction, variable: str, loop: NaturalLoop, definitions: dict[str, Instruction]) -> None:
    """Turns `next = load(variable) + step` into `next = phi + step`, and gives that the place of the `do`."""
    for step in filter(None, map(definitions.get, phi.values)):
        load = definitions.get(step.values[0]) if step.opcode == "add" and step.block in loop.blocks else None
        if load and load.opcode == "load" and load.values[0] == variable:
            step.replace_value(load.result, phi.result, last=False)
            text = step.text
            if (own := step.attachment("dbg")) and (place := loop.header.terminator.attachment("dbg")):
                text = text.replace(f"!dbg {own}", f"!dbg {place}")
            step.block.instructions[step.block.instructions.index(step)] = Instruction(text, step.block)


def _separate_nested_headers(function: Function) -> None:
    """Gives a body to each loop whose test leads straight to an inner loop's, so that its iterations can be counted."""
    for loop in Flow(function).loops:
        outer = loop.parent.header if loop.parent else None
        if outer and len(outer.terminator.targets) == 2 and loop.header.name in outer.terminator.targets:
            body = Block(f"%body.{loop.header.name[1:]}")
            body.instructions = [Instruction(f"br label {loop.header.name}", body)]
            function.blocks.append(body)
            outer.terminator.retarget(loop.header.name, body.name)
            loop.header.rename_predecessors({outer.name: body.name})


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
    """Marks the arithmetic of counters and subscripts as `nsw`. Random generators count on the rest wrapping."""
    definitions = function.definitions()
    pending = [value for user in function.with_opcode("sext", "phi") for value in user.values]
    counters = {phi.result for phi in function.with_opcode("phi")}
    pending += [cast.result for cast in function.with_opcode("trunc") if cast.values[0] in counters]
    pending += _stored_subscripts(function, definitions)
    for definition in (definitions.pop(value, None) for value in pending):
        is_arithmetic = definition and (
            definition.opcode in _ARITHMETIC or definition.opcode == "trunc" and definition.values[0] in counters
        )
        if definition and is_arithmetic and not definition.parts.flags:
            changed = Instruction(
                definition.text.replace(f"= {definition.opcode} ", f"= {definition.opcode} nsw ", 1), definition.block
            )
            definition.block.instructions[definition.block.instructions.index(definition)] = changed
            pending += definition.values


def _stored_subscripts(function: Function, definitions: dict[str, Instruction]) -> list[str]:
    """What is assigned to local variables such as `k` in `k = k + 2; a(k) = 0`, if all of that is sums and products."""
    assigned = defaultdict(list)
    for store in function.with_opcode("store"):
        assigned[store.values[1]].append(store.values[0])
    pending = [index for element in function.with_opcode("getelementptr") for index in element.values[1:]]
    found, seen = [], set[Instruction]()
    for definition in filter(None, map(definitions.get, pending)):
        if definition in seen:
            continue
        seen.add(definition)
        if definition.opcode in (*_ARITHMETIC, "sext", "load"):
            pending += definition.values
        elif definition.opcode == "alloca":
            sources = filter(None, map(definitions.get, assigned[definition.result]))
            if all(source.opcode in (*_ARITHMETIC, "load") for source in sources):
                found += assigned[definition.result]
    return found
