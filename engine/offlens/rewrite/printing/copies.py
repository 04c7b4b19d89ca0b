"""A kernel's own copies of the user's functions: lambdas, and the members of a struct that stands in for an object."""

from collections.abc import Callable, Sequence

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.types import Type
from offlens.rewrite.calling.parameters import is_on_this
from offlens.rewrite.calling.signatures import calls_in
from offlens.rewrite.lines import braced, declarator, wrapped
from offlens.rewrite.printing.excerpts import Excerpts
from offlens.rewrite.printing.stand_ins import type_name

CallOf = Callable[[Node], str | None]  # gives the call of a member function that was made static


class Copies:
    def __init__(
        self,
        kernel: BoundKernel,
        excerpts: Excerpts,
        is_cxx: bool,
        only: Sequence[Callee] | None,
        call_of: CallOf | None,
    ) -> None:
        """With `only`, the kernel calls all other functions themselves."""
        self._site, self._trace, self._excerpts, self._is_cxx = kernel.site, kernel.trace, excerpts, is_cxx
        self._only, self._call_of = only, call_of

    @property
    def callees(self) -> list[Callee]:
        if self._only is not None:
            return list(self._only)
        return [callee for callee in self._trace.callees.values() if callee.copied]

    @property
    def lambdas(self) -> list[Callee]:
        """The callees that are copied as lambdas."""
        return [callee for callee in self.callees if callee.owner is None or callee.owner.key == ("this", "*")]

    def add_around(self, statement: Node) -> None:
        """Copies the function that holds a statement which is to be changed, and the callers of all copies."""
        if self._site.statement.holds(statement):
            return
        for callee in self._trace.callees.values():
            definition = callee.definition
            if not callee.copied:
                calls_copy = any(definition.names(copy.definition) for copy in self.callees)
                callee.copied = definition.holds(statement) or calls_copy

    def as_method(self, callee: Callee, owner: Type, prefix: str) -> list[str]:
        """Returns a copy, or a function that hands the stand-in's members to the class's own."""
        definition = callee.definition
        call = self._call_of(definition) if self._call_of and callee not in self.callees else None
        if call and not self._is_called_on_objects(definition):
            return []
        if callee.needs_outside or callee.loose:
            raise definition.refusal(f"`{definition.name}` uses data from outside its object, which cannot be ported.")
        head = f"{prefix}{declarator(_result_type(definition), definition.name)}("
        tail = ") const" if definition.cursor.is_const_method() else ")"
        lines = wrapped(head, self._parameters(callee), tail)
        if call:
            return [f"{lines[0]} {{ return {type_name(owner)}::{call}; }}"]
        return self._with_body(lines, definition, "")

    def _is_called_on_objects(self, method: Node) -> bool:
        """Whether any call of it is like `grid.at(i)`. Those on `this` are given the members."""
        code = (self._site.statement, *(callee.definition for callee in self._trace.callees.values()))
        return any(not is_on_this(call) for own in code for call in calls_in(own, method))

    def as_lambda(self, callee: Callee, opening: Sequence[str]) -> list[str]:
        """`opening` are statements for the top of its body."""
        definition, closure = callee.definition, callee.closure
        name = closure.name if closure else definition.name
        if not self._is_cxx:
            raise definition.refusal(f"`{name}` uses a global that the kernel has a copy of. Pass it as an argument.")
        needs_object = definition.kind == "CXX_METHOD" and not definition.cursor.is_static_method()
        if not name.isidentifier() or (needs_object and not callee.owner and not closure):
            raise definition.refusal(
                f"`{name}` uses a global or a container, which only a named function may in a kernel."
            )
        if closure and not all(captured.is_reference or captured.is_const for _, captured in closure.type.fields):
            raise definition.refusal(f"`{name}` holds copies of variables. Capture them by reference.")
        head = wrapped(f"auto {name} = [&](", self._parameters(callee), f") -> {_result_type(definition)}")
        return self._with_body(head, definition, ";", opening)

    def _parameters(self, callee: Callee) -> list[str]:
        definition, is_c, texts = callee.definition, not self._site.cxx, []
        pairs = zip(definition.parameters, callee.declaration.parameters, strict=False)
        for number, (own, declared) in enumerate(pairs):
            if number in callee.loose or (is_c and own.type.sort == "array"):
                reference = "const auto &" if own.type.is_const else "auto &"
                text = declarator(reference if own.type.is_reference else "auto", own.name)
            elif definition.cursor.specialized_template is not None:
                text = declarator(own.type.written.get_canonical().spelling, own.name)
            else:
                text = " ".join(own.text.split())
            if is_c and definition.body and not definition.body.names(own):
                text = f"[[maybe_unused]] {text}"  # it may have given an array's length
            if declared is not own and declared.initialiser:
                text += f" = {declared.initialiser.text}"
            texts.append(text)
        return texts

    def _with_body(self, head: list[str], definition: Node, tail: str, opening: Sequence[str] = ()) -> list[str]:
        assert definition.body
        lines = [*opening, *self._excerpts.inside(definition.body)]
        if len(lines) == 1 and "//" not in lines[0]:
            return [*head[:-1], f"{head[-1]} {{ {lines[0]} }}{tail}"]
        return head[:-1] + braced(head[-1], lines, tail)


def _result_type(definition: Node) -> str:
    """Returns the type as it is written if that means the same at the loop, or else without typedefs."""
    result = definition.cursor.result_type
    if Type(result).is_iterator:  # a kernel's stand-in for the container gives a pointer
        return "auto"
    head = definition.text.partition("(")[0].replace(" ", "")
    is_plain = definition.cursor.specialized_template is None and result.spelling.replace(" ", "") in head
    is_plain &= not definition.scopes or Type(result).is_number
    return str(result.spelling if is_plain else result.get_canonical().spelling)
