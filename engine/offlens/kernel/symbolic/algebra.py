"""Integer values as polynomials, and polynomials as text that a person would write."""

from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ZERO, Value
from offlens.polyhedra.polynomial import Monomial, Polynomial


def widened(value: Value) -> Value:
    """Returns it as a `long`, so that neither a product overflows nor a difference wraps."""
    return values.cast("long", value, "int", keeps=True)


class Algebra:
    """A symbol is the text of a value that is no sum or product."""

    def __init__(self) -> None:
        self.atoms: dict[str, Value] = {}

    def polynomial(self, value: Value) -> Polynomial:
        value = value.unconverted
        if value.operator == "number" and value.constant is not None:
            return Polynomial.number(value.constant)
        if value.operator == "-x":
            return self.polynomial(value.operands[0]).times(-1)
        if value.operator in ("+", "-", "*") and value.kind != "float":
            left, right = map(self.polynomial, value.operands)
            return left + right if value.operator == "+" else left - right if value.operator == "-" else left * right
        self.atoms[value.text] = value
        return Polynomial.symbol(value.text)

    def value(self, polynomial: Polynomial, wide: bool = False) -> Value:
        """`wide` is for text that the user did not write, which must be right whatever the variables' types."""
        terms = sorted(polynomial.terms, key=lambda term: (term[1] < 0, -len(term[0])))
        result = ZERO
        for monomial, factor in terms:
            term = self._product(monomial, abs(factor), wide)
            if factor < 0 and result == ZERO:
                result = values.prefix("-", term)
            else:
                result = values.binary("+" if factor > 0 else "-", result, term)
        return result

    def tidy(self, value: Value, wide: bool = True) -> Value:
        return self.value(self.polynomial(value), wide)

    def _product(self, monomial: Monomial, factor: int, wide: bool) -> Value:
        atoms = [self.atoms[name] for name in monomial]
        if wide:
            atoms = [widened(atom) if atom.kind == "unsigned" else atom for atom in atoms]
            is_product = len(atoms) > 1 or (len(atoms) == 1 and factor != 1)
            if is_product and not atoms[0].text.startswith("(long)"):
                atoms[0] = widened(atoms[0])
        result = values.number(factor)
        for atom in atoms:
            result = values.binary("*", result, atom)
        return result

    def by_coefficient(self, polynomial: Polynomial) -> tuple[Polynomial, dict[Monomial, Polynomial]]:
        """Returns the part that the loop does not change, and what each product of such values is multiplied by."""
        fixed, parts = Polynomial(), dict[Monomial, Polynomial]()
        for monomial, factor in polynomial.terms:
            steady = tuple(name for name in monomial if not self.atoms[name].varies)
            moving = tuple(name for name in monomial if self.atoms[name].varies)
            if moving:
                parts[steady] = parts.get(steady, Polynomial()) + Polynomial(((moving, factor),))
            else:
                fixed += Polynomial(((monomial, factor),))
        return fixed, parts
