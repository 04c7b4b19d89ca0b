"""What a statement does to arrays by itself. Whatever is not understood counts as the worst that it could be."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from offlens.kernel.fortran.callees import Callee
from offlens.kernel.fortran.meaning import arguments_of, is_data, is_elemental, rank_of, symbols_of, without_keyword
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import Assignment, Block, Branch, Call, Choice, Other, Statement, expressions_of
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.text import Written, masked, matched, split
from offlens.kernel.fortran.tree import (
    Designator,
    Expression,
    Keyword,
    Literal,
    NotParsed,
    Operation,
    Sort,
    by_keyword,
    children,
    named,
    parsed,
)
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying import outside
from offlens.rewrite.fortran.staying.paths import ANY_ARRAY, Aliases, Path, component_named
from offlens.rewrite.fortran.staying.scanning import designators_in, without_condition
from offlens.rewrite.fortran.staying.targets import Targets
from offlens.rewrite.fortran.staying.touches import Act, Actual, Facts, Invocation, Touch, on_the_way
from offlens.rewrite.fortran.staying.variables import Variables

_OUTPUT = re.compile(r"(print|write|stop|errorstop|goto|if(?=\()|pause|return)(.*)")
_INPUT = re.compile(r"(read|open|close|inquire|rewind|backspace|endfile|flush|wait)(.*)")
_REASONS = {Act.ALLOCATE: "allocates or frees it", Act.POINT: "associates it anew", Act.SWAP: "swaps it"}


class Program:
    """What the statements of one program share."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.aliases, self.targets = reader, Aliases(), Targets(reader)
        self.variables = Variables(reader, self.aliases)
        self.pointed_to: dict[Symbol, list[Path]] = defaultdict(list)  # by a pointer that is no component


class Finder:
    def __init__(self, program: Program, written: Written, scope: Scope, skipped: Collection[Expression] = ()) -> None:
        """`skipped` are the reducing intrinsics that kernels stand for."""
        self._program, self._written, self._scope, self._skipped = program, written, scope, skipped
        self._variables, self.facts = program.variables, Facts()

    def statement(self, statement: Statement, is_swap: bool = False) -> Facts:
        """`is_swap` says that it is one of the three that swap two pointers or allocatable arrays."""
        match statement:
            case Assignment(_, target, value):
                self._assignment(target, value)
            case Call(_, reference) if reference.base == "move_alloc" and not self._scope.hides("move_alloc"):
                moved = by_keyword(arguments_of(reference), ("from", "to"))
                self._moved(moved["from"], moved["to"], Act.SWAP if is_swap else Act.UNMARKED)
            case Call(_, reference):
                self._reference(reference, is_function=False)
            case Other(_, keyword):
                code = without_condition(self._written.code)
                if not keyword:  # its test may be what could not be parsed
                    self._text(self._written.code.removesuffix(code).removeprefix("if"), Act.READ)
                self._other(code, keyword, is_swap)
            case Block(associations=associations):
                for _, selector in associations:
                    if self._located(selector) is None:
                        self.use(selector)
            case Branch(form=Choice.TYPE):
                for selector in expressions_of(statement):
                    self.use(selector, Act.UNMARKED, "looks at its type")
                    if (actual := self._variables.actual(selector, self._scope)) and actual.path.last.rank:
                        self._variables.lose(actual.path, "is the selector of a `select type`")
            case _:
                for expression in expressions_of(statement):
                    self.use(expression)
        return self.facts

    def touch(self, path: Path, act: Act, reason: str = "") -> None:
        """Notes an act on a variable, with all of its components."""
        reason = reason or _REASONS.get(act, "")
        place = self._written if reason else None
        self.facts.touches.update(on_the_way(path, act, place, reason))
        self.facts.touches.update(Touch(inner, act, place, reason) for inner in path.inner_arrays())

    def use(self, expression: Expression, act: Act = Act.READ, reason: str = "") -> None:
        """Notes the act if it is a variable, and all that its evaluation reads and calls."""
        if expression in self._skipped:
            return
        if actual := self._located(expression):
            self.touch(actual.path, act, reason)
        elif isinstance(expression, Designator) and not is_data(expression, self._scope):
            self._reference(expression, is_function=True)
        elif isinstance(expression, Literal) and expression.sort is Sort.UNKNOWN:
            self._text(expression.text, Act.READ)
        else:
            for child in children(expression):
                self.use(child, act if isinstance(expression, Keyword) else Act.READ, reason)

    def _located(self, expression: Expression) -> Actual | None:
        """Returns the variable that it names, if any, and notes what the host reads to find that."""
        actual = self._variables.actual(expression, self._scope)
        if actual:
            for subscript in children(expression):
                self.use(subscript)
            self.facts.touches.update(touch for touch in on_the_way(actual.path, Act.WRITE) if touch.act is Act.READ)
        return actual

    def _assignment(self, target: Designator, value: Expression) -> None:
        self.use(value)
        self.use(target, Act.WRITE)
        actual = self._variables.actual(target, self._scope)
        if actual is None:
            return
        path, is_whole = actual.path, target.parts[-1].arguments is None
        if is_whole and "allocatable" in path.last.attributes and not self._keeps_shape(target, value):
            self.touch(path, Act.ALLOCATE, "may give it another shape")
        elif not path.last.type.is_flat:
            self.touch(path, Act.ALLOCATE, "assigns all of its object")

    def _keeps_shape(self, target: Designator, value: Expression) -> bool:
        """Returns whether the value is one number, or has the target as an operand."""
        operands = [value]
        for operand in operands:
            is_call = isinstance(operand, Designator) and not is_data(operand, self._scope)
            if isinstance(operand, Designator) and is_call and not is_elemental(operand, self._scope):
                return False
            if is_call or isinstance(operand, (Operation, Keyword)):
                operands += children(operand)
        return rank_of(target, self._scope) > 0 and (target in operands or not rank_of(value, self._scope))

    def _moved(self, source: Expression, target: Expression, act: Act) -> None:
        ends = [self._located(source), self._located(target)]
        for end, other in (ends, ends[::-1]):
            if end and other:
                self.touch(end.path, act, "" if act is Act.SWAP else "moves its allocation")
                self._flow(end.path, other)
        if None in ends:
            self._anything("moves an allocation that offlens cannot follow", [source, target])

    def _flow(self, name: Path, actual: Actual) -> None:
        if name.last.rank and (arrays := actual.path.arrays()):
            self._program.aliases.flow(name.arrays()[-1], arrays[-1], actual.is_part, actual.is_scattered)

    def _reference(self, reference: Designator, is_function: bool) -> None:
        """Of a procedure, or of what only looks like one: a substring, a constructor or an unknown component."""
        scope, name, arguments = self._scope, reference.parts[-1].name, arguments_of(reference)
        symbols = symbols_of(reference, scope)
        symbol = symbols[-1] if len(symbols) == len(reference.parts) else None
        if is_function and reference.is_name:  # a procedure as an argument
            return
        for part in reference.parts[:-1]:
            for subscript in part.arguments or ():
                self.use(subscript)
        if symbol and symbol.formula:
            self._all_used((*arguments, symbol.formula[1]))
        elif callees := self._program.targets.of(reference, scope):
            for callee in callees:
                self._invoke(callee)
        elif symbol and symbol.defines:
            self._all_used(arguments)
            self._lose([own for own in arguments if self._is_target(own)], "may be put into a pointer component")
        elif symbol and is_function and symbol.type.sort is Sort.CHARACTER and ":" in str(reference.parts[-1]):
            self._all_used(arguments)
            if len(reference.parts) > 1:
                self.use(Designator(reference.parts[:-1]), Act.WRITE)
        elif len(reference.parts) > 1 or symbol and (symbol.is_dummy or "pointer" in symbol.attributes):
            self._indirect(reference, is_known=symbol is not None)
        else:
            self._outside(name, arguments)

    def _all_used(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            self.use(expression)

    def _is_target(self, argument: Expression) -> bool:
        actual = self._variables.actual(without_keyword(argument), self._scope)
        return bool(actual and any(own.attributes & {"target", "pointer"} for own in actual.path.symbols))

    def _lose(self, expressions: Iterable[Expression], reason: str) -> None:
        for expression in expressions:
            if actual := self._variables.actual(without_keyword(expression), self._scope):
                self._variables.lose(actual.path, reason)

    def _anything(self, reason: str, given: Sequence[Expression]) -> None:
        self.facts.touches.add(Touch(ANY_ARRAY, Act.UNMARKED, self._written, reason))
        self._lose(given, f"is named at {self._written.position}, which {reason}")

    def _unreadable(self) -> None:
        names = (name for name in sorted(self._written.names) if self._scope.find(name))
        self._anything("is a statement that offlens cannot read", list(map(named, names)))

    def _indirect(self, reference: Designator, is_known: bool) -> None:
        """A dummy procedure or a pointer. A component that is not known may as well be data."""
        arguments = arguments_of(reference)
        for part in reference.parts[1:] if not is_known else ():
            self.facts.touches.add(
                Touch(
                    component_named(part.name),
                    Act.UNMARKED,
                    self._written,
                    "names it in a way that offlens cannot follow",
                )
            )
        if not is_known and reference.parts[-1].arguments is None:
            return
        for argument in arguments:
            self.use(argument, Act.WRITE)
        if len(reference.parts) > 1:
            self.use(Designator(reference.parts[:-1]), Act.UNMARKED, "calls a procedure that is chosen at run time")
        self._call_back(arguments)

    def _call_back(self, arguments: Sequence[Expression]) -> None:
        for procedure in self._program.targets.given_away:
            self._invoke(Callee(procedure, by_keyword(arguments, procedure.dummies)))

    def _outside(self, name: str, arguments: Sequence[Expression]) -> None:
        for position, argument in enumerate(arguments):
            is_asked_about = name in outside.INQUIRIES and (not position or name == "associated")
            if not is_asked_about or self._located(without_keyword(argument)) is None:
                writes = outside.may_write(name, None if isinstance(argument, Keyword) else position)
                self.use(argument, Act.WRITE if writes else Act.READ)
        if outside.may_keep_addresses(name):
            self._lose(arguments, f"is given to `{name}` at {self._written.position}, which may keep its address")
        if not outside.is_library(name) and not self._program.targets.is_named_in_c(name):
            self._anything(
                f"calls `{name}`, which offlens cannot see. Compile it with -g, or under --capture-build", ()
            )
        if not outside.is_library(name):
            self._call_back(())

    def _invoke(self, callee: Callee) -> None:
        own, actuals = self._program.reader.scope(callee.procedure), {}
        for name, expression in callee.actuals.items():
            dummy, actual = own.symbol(name), self._located(expression)
            if actual is None:
                self.use(expression)
                if "pointer" in dummy.attributes:
                    self._variables.lose(Path((dummy,)), "may be the result of a function")
                continue
            actuals[dummy] = actual
            self._pass(dummy, actual, callee.procedure)
        self.facts.invocations.append(Invocation(callee.procedure, actuals))

    def _pass(self, dummy: Symbol, actual: Actual, procedure: ProgramUnit) -> None:
        """Notes what the call itself does with an argument."""
        path, is_unchanged = actual.path, dummy.is_intent_in or "value" in dummy.attributes
        is_reset = any("intent(out)" in own.code and dummy.name in own.names for own in procedure.specification)
        if "value" in dummy.attributes:
            self.touch(path, Act.READ)
        elif is_reset and ("allocatable" in dummy.attributes or dummy.type.sort is Sort.DERIVED):
            self.touch(path, Act.WRITE if dummy.type.is_flat and not dummy.is_indirect else Act.ALLOCATE)
        if dummy.type.sort is Sort.DERIVED and dummy.type.definition is None:
            self._variables.lose(path, f"is given to `{procedure.name}` without its type")
        if not dummy.rank or actual.is_scattered:  # an element is the host's, and so is a section that may be copied
            self.facts.touches.update(on_the_way(path, Act.READ if is_unchanged else Act.WRITE))
        self._flow(Path((dummy,)), actual)
        if dummy.is_indirect and path.last.rank:
            self._flow(path, Actual(Path((dummy,))))

    def _other(self, code: str, keyword: str, is_swap: bool) -> None:
        if keyword == "pointer assignment":
            name, target = matched(r"([^=]*)=>(.*)", code) or ("", "")
            self._point(name, target, is_swap)
        elif found := matched(r"(allocate|deallocate|nullify)<>", code):
            for item in split(found[1].rpartition("::")[2]):
                if specifier := matched(r"(\w+)=(.*)", item):
                    self._text(specifier[1], Act.READ if specifier[0] in ("source", "mold") else Act.WRITE)
                else:
                    self._text(item, Act.POINT if found[0] == "nullify" else Act.ALLOCATE)
        elif not keyword and (found := matched(r"([\w%()_]+)=(.*)", code)):
            self._text(found[1], Act.READ)
            self._text(found[0], Act.WRITE)
            self._text(found[0], Act.READ if found[0].endswith(")") else Act.ALLOCATE)
        elif "asynchronous=" not in code and (listed := _OUTPUT.fullmatch(code) or _INPUT.fullmatch(code)):
            only_reads = listed.re is _OUTPUT and not re.search(r"iostat=\w+[(%]", code)
            self._text(listed[2], Act.READ if only_reads else Act.WRITE)
        elif not re.match(r"data|format|namelist", masked(code)):
            self._unreadable()

    def _text(self, code: str, act: Act) -> None:
        for text in designators_in(code):
            try:
                self.use(parsed(text), act)
            except NotParsed:
                name, _, rest = text.partition("(")
                symbol = self._scope.find(name)
                is_substring = symbol and symbol.type.sort is Sort.CHARACTER and symbol.rank
                if is_substring or (symbol is None and outside.is_library(name) and not outside.may_write(name, 0)):
                    self._text(f"({rest}", Act.READ)
                else:
                    self._unreadable()

    def _point(self, name_code: str, target_code: str, is_swap: bool) -> None:
        try:
            name, target = parsed(name_code), parsed(target_code)
        except NotParsed:
            self._unreadable()
            return
        pointer, actual = self._located(name), self._located(target)
        if actual is None:
            self.use(target)
        if pointer is None or (actual is None and not target_code.startswith("null(")):
            self._lose([name, target], f"is associated at {self._written.position} in a way that offlens cannot follow")
            self._lose(
                arguments_of(target) if isinstance(target, Designator) else (), "may be what a function points to"
            )
        if pointer:
            self.touch(pointer.path, Act.SWAP if is_swap else Act.POINT)
        if pointer and actual:
            if len(pointer.path.symbols) == 1:
                self._program.pointed_to[pointer.path.root].append(actual.path)
            if not pointer.path.last.rank and actual.path.arrays():
                self._program.aliases.lose(actual.path.arrays()[-1], "has a pointer to one of its elements")
            is_reshaped = name_code.endswith(")")
            self._flow(pointer.path, Actual(actual.path, actual.is_part or is_reshaped, actual.is_scattered))
