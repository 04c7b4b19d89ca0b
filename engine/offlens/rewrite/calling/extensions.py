"""Writes a function that gets more parameters. If other code calls it too, its old head stays and forwards.

   double shifted(double x) { return x + offset; }
-> double shifted_with(const double &offset, double x) { return x + offset; }
   double shifted(double x) { return shifted_with(offset, x); }
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import Node
from offlens.rewrite.calling.parameters import Parameter, Way, mentions
from offlens.rewrite.calling.signatures import CallSite, Head
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import declarator, wrapped
from offlens.rewrite.printing.style import style_of

_REST_OF_LINE = re.compile(rb"[ \t]*(//[^\r\n]*|/\*[^\r\n]*?\*/[ \t]*)?(\r?\n|\Z)")


@dataclass(frozen=True)
class Extension:
    added: tuple[Parameter, ...]  # they come first, so that default arguments stay last
    any_type: frozenset[int]  # the numbers of its own parameters that may get a kernel's stand-in
    is_made_static: bool  # it gets the members that it uses, and no object
    definition: Node = field(compare=False)
    heads: tuple[Head, ...] = field(compare=False)

    @property
    def is_template(self) -> bool:
        return bool(self.any_type) or any(parameter.way is Way.ANY_TYPE for parameter in self.added)


def call_opening(call: CallSite, name: str, arguments: Sequence[str]) -> str:
    """Returns what takes the place of `shifted(`."""
    return f"{name}({', '.join(arguments)}{', ' if arguments and call.has_arguments else ''}"


def write(extension: Extension, name: str, names: Names, template_marker: str, edits: Edits) -> None:
    """With a `name` other than its own, the function forwards to that. `names` has none for types in it."""
    definition = extension.definition
    generic = [parameter.name for parameter in extension.added if parameter.way is Way.ANY_TYPE]
    generic += (definition.parameters[number].name for number in sorted(extension.any_type))
    types = {own: names.fresh(own.title().replace("_", "") + "Type") for own in generic}
    for head in extension.heads:
        if types:
            listed = ", ".join(f"class {type}" for type in types.values())
            line = f"{template_marker}template <{listed}>\n{head.declaration.indent}"
            edits.splice(head.declaration.file, head.declaration.start, head.declaration.start, line)
        if name != definition.name:
            _keep_old_head(extension, head, name, edits)
        _change_head(extension, head, name, types, edits)
    for parameter in extension.added:
        text = f"(*{parameter.name})" if parameter.way is Way.ADDRESS else parameter.name
        for node in mentions(definition, parameter.variable):
            if not node.starts_in_macro and node.text != text:
                edits.splice(node.file, node.start, node.end, text)


def _change_head(extension: Extension, head: Head, name: str, types: dict[str, str], edits: Edits) -> None:
    declaration, file = head.declaration, head.declaration.file
    added = [parameter.text or f"{types[parameter.name]} &{parameter.name}" for parameter in extension.added]
    if declaration.parameters:
        is_broken = head.text(head.opening, head.opening + 1).isspace()
        ahead = "".join(f"{text}, " for text in added)
        edits.splice(file, head.name, head.opening, f"{name}({ahead.rstrip() if is_broken else ahead}")
    else:
        edits.splice(file, head.name, head.closing, f"{name}({', '.join(added)}")
    for number in extension.any_type:
        own, type = declaration.parameters[number], types[extension.definition.parameters[number].name]
        if own.type.is_reference:
            type = f"const {type} &" if own.type.is_const else f"{type} &"
        edits.overwrite(file, own.start, own.end, declarator(type, own.name).rstrip())
    if extension.is_made_static:
        if head.is_in_class:
            edits.splice(file, declaration.start, declaration.start, "static ")
        if const := re.match(r"\)\s*const\b", head.text(head.closing, head.end)):
            edits.splice(file, head.closing + 1, head.closing + const.end(), "")


def _keep_old_head(extension: Extension, head: Head, name: str, edits: Edits) -> None:
    """Writes it on the line behind the declaration, where it stays if that moves to a header."""
    declaration, style = head.declaration, style_of(head.declaration)
    end = head.end if declaration.body else declaration.statement_end
    old = declaration.indent + edits.edited(declaration.file, declaration.start, end)
    if declaration.body:
        arguments = [*(own.on_host for own in extension.added), *(own.name for own in declaration.parameters)]
        returns = "" if declaration.cursor.result_type.get_canonical().kind.name == "VOID" else "return "
        first = next(iter(declaration.body.parts), declaration)
        margin = first.indent if len(first.indent) > len(declaration.indent) else declaration.indent + style.step
        call = style.laid_out(wrapped(f"{returns}{name}(", arguments, ");"), margin)
        is_short = "\n" not in declaration.text and len(call) == 1
        body = f" {call[0].strip()} " if is_short else "\n".join(["", *call, declaration.indent])
        old = f"{old}{{{body}}}" if is_short else f"\n{old}{{{body}}}"
    rest = _REST_OF_LINE.match(edits.original(declaration.file), declaration.statement_end)
    at = rest.end() if rest else declaration.statement_end
    edits.splice(declaration.file, at, at, f"{old}\n" if rest and rest[2] else f"\n{old}\n")
