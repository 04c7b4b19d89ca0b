"""From a procedure's statements as they are written to their tree."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence

from offlens.kernel.fortran.statements import (
    Arm,
    Assignment,
    Block,
    Body,
    Branch,
    Call,
    Choice,
    Continue,
    Do,
    Jump,
    Leap,
    Other,
    Range,
    Repetition,
    Statement,
)
from offlens.kernel.fortran.text import Written, matched, split
from offlens.kernel.fortran.tree import Designator, Expression, Literal, NotParsed, Sort, parsed
from offlens.kernel.fortran.units import is_assignment, is_declaration

_LEAPS = {"cycle": Leap.CYCLE, "exit": Leap.EXIT, "goto": Leap.GO_TO, "return": Leap.RETURN}
_KEYWORDS = {
    "errorstop": "error stop",
    "goto": "computed go to",
    "if": "arithmetic if",
    **{word: word for word in ("allocate", "deallocate", "nullify", "print", "read", "write", "open", "close", "stop")},
}


def parse_body(statements: Sequence[Written]) -> Body:
    """Raises a Refusal if the constructs do not nest."""
    return _Parser(statements).body_until(None)


class _Parser:
    def __init__(self, statements: Sequence[Written]) -> None:
        self._remaining = deque(statements)
        self._last: Written | None = None

    def _take(self) -> Written:
        if not self._remaining:
            assert self._last
            raise self._last.refusal("A construct that is open here has no end that offlens can find.")
        self._last = self._remaining.popleft()
        return self._last

    def body_until(self, ending: str | None) -> Body:
        """Leaves the statement that matches `ending` to be taken. None stands for the procedure's end."""
        body: list[Statement] = []
        while self._remaining and not (ending and matched(ending, self._remaining[0].code)):
            body.append(self._next())
        if self._remaining and self._remaining[0].label:
            body.append(Continue(self._remaining[0]))
        return tuple(body)

    def _next(self) -> Statement:
        written = self._take()
        name, code = matched(r"(\w+):([a-z].*)", written.code) or ("", written.code)
        return self._construct(written, name, code) or _simple(written, code)

    def _construct(self, written: Written, name: str, code: str) -> Statement | None:
        if is_assignment(code):
            return None
        if found := matched(r"do(\d*),?(.*)", code):
            return None if is_declaration(code) else self._do(written, name, *found)
        if found := matched(r"forall<>", code):
            body = self.body_until(r"endforall\w*")
            return _indexed(written, self._take(), Repetition.FORALL, found[0], body)
        if found := matched(r"if<>then", code):
            return self._branch(written, Choice.IF, found[0], r"elseif<>then\w*|else\w*", r"endif\w*")
        if found := matched(r"where<>", code):
            return self._branch(written, Choice.WHERE, found[0], r"elsewhere(?:<>)?\w*", r"endwhere\w*")
        if found := matched(r"select(case|type|rank)<>", code):
            return self._select(written, Choice.CASE if found[0] == "case" else Choice.TYPE, found[1])
        if found := matched(r"associate<>", code):
            body = self.body_until(r"endassociate\w*")
            pairs = (association.partition("=>") for association in split(found[0]))
            associations = tuple((alias, _expression(selector)) for alias, _, selector in pairs)
            return Block(written, self._take(), body, associations=associations)
        return self._block(written) if code == "block" else None

    def _block(self, written: Written) -> Block:
        declarations = []
        while self._remaining and is_declaration(self._remaining[0].code):
            declarations.append(self._take())
        body = self.body_until(r"endblock\w*")
        return Block(written, self._take(), body, tuple(declarations))

    def _branch(self, head: Written, form: Choice, test: str, alternative: str, ending: str) -> Branch:
        arms, written = [], head
        while True:
            body = self.body_until(f"{alternative}|{ending}")
            arms.append(Arm(written, _expression(test) if test else None, body))
            written = self._take()
            if not (found := matched(alternative, written.code)):
                return Branch(head, written, form, tuple(arms))
            test = found[0]

    def _select(self, head: Written, form: Choice, selector: str) -> Branch:
        alternative = r"(?:case|typeis|classis|rank)\(_*\)\w*|(?:case|class|rank)(default)\w*"
        arms, written = [], self._take()
        while found := matched(alternative, written.code):
            body = self.body_until(rf"{alternative}|endselect\w*")
            test = None if found[0] else _expression(selector.rpartition("=>")[2])
            arms.append(Arm(written, test, body))
            written = self._take()
        return Branch(head, written, form, tuple(arms))

    def _do(self, written: Written, name: str, label: str, control: str) -> Do:
        body = self._body_through(int(label)) if label else self.body_until(r"enddo\w*")
        end = self._last if label else self._take()
        assert end
        if found := matched(r"concurrent<>(.*)", control):
            return _indexed(written, end, Repetition.CONCURRENT, found[0], body, name, found[1])
        if found := matched(r"(?:while<>)?", control):
            test = _expression(found[0]) if found[0] else None
            return Do(written, end, Repetition.WHILE, (), body, test, name)
        counter, _, bounds = control.partition("=")
        return Do(written, end, Repetition.COUNTED, (_range(counter, split(bounds)),), body, name=name)

    def _body_through(self, label: int) -> Body:
        """Loops may share their last statement, which then is in the innermost one."""
        body: list[Statement] = []
        while not body or (self._last and self._last.label != label):
            body.append(self._next())
        return tuple(body)


def _expression(code: str) -> Expression:
    """In the head of a construct, what cannot be parsed stays as text, so that the body can still be read."""
    try:
        return parsed(code)
    except NotParsed:
        return Literal(code, Sort.UNKNOWN)


def _range(counter: str, bounds: Sequence[str]) -> Range:
    first, last, step = (*bounds, "", "")[:3]
    return Range(counter, _expression(first), _expression(last), _expression(step) if step else None)


def _indexed(
    head: Written, end: Written, form: Repetition, header: str, body: Body, name: str = "", locality: str = ""
) -> Do:
    """Returns a `forall` or a `do concurrent`."""
    counter_type, items = matched(r"(integer[^=]*::)?(.*)", header) or ("", "")
    ranges, mask = [], None
    for item in split(items):
        if found := matched(r"(\w+)=([^=].*)", item):
            ranges.append(_range(found[0], split(found[1], ":")))
        else:
            mask = _expression(item)
    return Do(head, end, form, tuple(ranges), body, mask, name, counter_type + locality)


def _simple(written: Written, code: str) -> Statement:
    """Returns a statement that opens no construct."""
    try:
        return _parsed_simple(written, code)
    except NotParsed:
        return Other(written, "")


def _parsed_simple(written: Written, code: str) -> Statement:
    if is_assignment(code):
        target, value = matched(r"([^=]*)=(.*)", code) or ("", "")
        if value.startswith(">"):
            return Other(written, "pointer assignment")
        return Assignment(written, _designator(target), parsed(value))
    if found := matched(r"(if|where)<>([a-z].*)", code):
        arm = Arm(written, parsed(found[1]), (_simple(written, found[2]),))
        return Branch(written, written, Choice(found[0]), (arm,))
    if found := matched(r"forall<>(.+)", code):
        return _indexed(written, written, Repetition.FORALL, found[0], (_simple(written, found[1]),))
    if code.startswith("call"):
        return Call(written, _designator(code.removeprefix("call")))
    if found := matched(r"(cycle|exit)(\w*)|(goto)(\d+)|(return)", code):
        leap, *destination = filter(None, found)
        return Jump(written, _LEAPS[leap], "".join(destination))
    if matched(r"continue|enddo\w*|format<>", code):
        return Continue(written)
    known = (keyword for start, keyword in _KEYWORDS.items() if code.startswith(start))
    return Other(written, next(known, re.split(r"\W", written.text.lower())[0]))


def _designator(code: str) -> Designator:
    expression = parsed(code)
    if not isinstance(expression, Designator):
        raise NotParsed(code)
    return expression
