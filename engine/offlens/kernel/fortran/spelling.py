"""Values, whose own text is C's, as Fortran."""

from offlens.kernel.symbolic.values import Value

_OPERATORS = {"&&": ".and.", "||": ".or.", "!=": "/="}
_FUNCTIONS = {"offlens_min": "min", "offlens_max": "max"}


def in_fortran(value: Value) -> str:
    value = value.unconverted
    operator, operands = value.operator, value.operands
    if operator == "load" or not operands:
        return value.text
    plain = list(map(in_fortran, operands)) if operator in ("call", "?:", "%") else []
    if operator == "call":
        function = value.text.partition("(")[0]
        if function in _FUNCTIONS:
            return f"{_FUNCTIONS[function]}({', '.join(plain)})"
        return f"floor(dble({plain[0]})/({plain[1]}))"
    if operator == "?:":
        return f"merge({plain[1]}, {plain[2]}, {plain[0]})"
    if operator == "%":
        return f"mod({plain[0]}, {plain[1]})"
    if operator in ("-x", "!x"):
        return f"{'-' if operator == '-x' else '.not. '}{_operand(operands[0], value, is_right=True)}"
    left, right = _operand(operands[0], value, is_right=False), _operand(operands[1], value, is_right=True)
    return f"{left} {_OPERATORS.get(operator, operator)} {right}"


def _operand(inner: Value, outer: Value, is_right: bool) -> str:
    """Fortran lets no sign follow an arithmetic operator."""
    inner, text = inner.unconverted, in_fortran(inner)
    is_looser = inner.binding <= outer.binding if is_right else inner.binding < outer.binding
    is_call = inner.operator in ("?:", "%")
    follows_sign = text.startswith("-") and outer.operator in ("+", "-", "*", "/", "-x") and is_right
    return f"({text})" if (is_looser and not is_call) or follows_sign else text
