"""A Kernel as OpenMP's clauses for Fortran."""

from collections import defaultdict

from offlens.kernel.kernel import Direction, Kernel, Role, Variable

_CONSTRUCT = "target teams distribute parallel do"
_MAPS = {Direction.IN: "map(to: ", Direction.OUT: "map(from: ", Direction.INOUT: "map(tofrom: "}
_SPELLINGS = {"&&": ".and.", "||": ".or."}


def directive(kernel: Kernel) -> str:
    """Returns the text that follows `!$omp` ahead of the loop."""
    listed: dict[str, list[str]] = defaultdict(list)  # names, by what opens their clause
    for variable in kernel.variables:
        for opening in _openings(variable):
            listed[opening].append(variable.name)
    for array in kernel.arrays:
        listed[_MAPS[array.direction]].append(array.section or array.name)
    words = [_CONSTRUCT]
    if len(kernel.nest) > 1:
        words.append(f"collapse({len(kernel.nest)})")
    words += (f"{opening}{', '.join(names)})" for opening, names in listed.items())
    return " ".join(words)


def atomic_lines(kernel: Kernel) -> list[int]:
    """Returns the lines of the statements that get `omp atomic`."""
    atomic = [variable.mentions for variable in kernel.variables if variable.by_atomics]
    atomic += (accumulation.mentions for accumulation in kernel.accumulations if accumulation.by_atomics)
    return sorted({mention.line for mentions in atomic for mention in mentions})


def _openings(variable: Variable) -> list[str]:
    mapped = _MAPS[Direction.INOUT]
    if variable.role is Role.REDUCTION:
        operator = _SPELLINGS.get(variable.operator, variable.operator)
        return [mapped] if variable.by_atomics else [f"reduction({operator}: ", mapped]
    if variable.role is Role.LAST:
        return ["lastprivate(", mapped]
    if variable.role is Role.INDUCTION:
        return ["lastprivate("] if variable.is_live else []  # GCC takes no counter in `map`
    return ["firstprivate(" if variable.needs_start else "private("]
