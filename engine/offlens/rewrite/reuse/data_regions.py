"""Finds the stretch of the program that holds a group's kernels, and marks the host code in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from offlens.kernel.c import inspectors, overlaps
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Element
from offlens.kernel.c.pragmas import pragma_start
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import has_effect
from offlens.rewrite.edits import Edits
from offlens.rewrite.printing.block import Setting
from offlens.rewrite.printing.inspector import inspected
from offlens.rewrite.reuse.effects import Effects, Level, Touch, is_unrelated

_LABELS = ("CASE_STMT", "DEFAULT_STMT", "LABEL_STMT", "UNEXPOSED_STMT")
_PAUSES = {Level.READS: "offlens_pause_to_read();", Level.WRITES: "offlens_pause_to_write();"}


def _hook(text: str, level: Level) -> str:
    return f"OFFLENS_HOST_{level.name}({text});"


class DataRegions:
    """`grouped` are the kernels that gain by it. The other ported loops take part where they lie among them."""

    def __init__(
        self, sources: Sources, kernels: Sequence[BoundKernel], grouped: Sequence[BoundKernel], edits: Edits
    ) -> None:
        self._sources, self._kernels, self._edits = sources, kernels, edits
        arrays = [array for kernel in kernels for array in kernel.arrays]
        written = [array.cell.type.element for array in arrays if array.is_written]
        self._effects = Effects(sources, [array.cell.type.element for array in arrays], written)
        self._ported = {(kernel.site.statement.file, kernel.site.statement.start) for kernel in kernels}
        self._grouped = {(kernel.site.statement.file, kernel.site.statement.start) for kernel in grouped}
        self._reached: dict[Node, frozenset[tuple[str, int]]] = {}
        self._marked: set[Node] = set()
        self.kept: set[tuple[str, int]] = set()
        self.files: set[str] = set()
        self.pauses: list[Node] = []
        self.scopes = list(self._scopes(main.body)) if (main := sources.main()) and main.body else []
        for statements in self.scopes:
            name = sources.names(statements[0].unit).fresh("kept")
            self._before(statements[0], [f"OFFLENS_KEEP_ON_DEVICE({name});"])
            self._mark(statements)
            edits.after(statements[-1], [f"offlens_stop_keeping(&{name});"])

    def _reaches(self, code: Node) -> frozenset[tuple[str, int]]:
        if code not in self._reached:
            self._reached[code] = frozenset()
            found = {(node.file, node.start) for node in code.walk() if node.kind in LOOPS} & self._ported
            self._reached[code] = frozenset(found.union(*map(self._reaches, self._callees(code))))
        return self._reached[code]

    def _callees(self, code: Node) -> list[Node]:
        return list(dict.fromkeys(filter(None, map(self._effects.callee, code.walk()))))

    def _is_ported(self, node: Node) -> bool:
        return node.kind in LOOPS and (node.file, node.start) in self._ported

    def _scopes(self, node: Node) -> Iterator[list[Node]]:
        """The fewest statements that hold all launches."""
        holding = [part for part in node.parts if self._reaches(part) & self._grouped]
        is_block = node.kind == "COMPOUND_STMT" and not node.starts_in_macro
        if is_block and holding and (len(holding) > 1 or self._repeats(holding[0])):
            yield node.parts[node.parts.index(holding[0]) : node.parts.index(holding[-1]) + 1]
            return
        for part in (part for part in holding if not self._is_ported(part)):
            yield from self._scopes(part)
        callee = self._effects.callee(node)
        if callee and callee.body and callee not in self._marked and self._reaches(callee) & self._grouped:
            self._marked.add(callee)
            yield from self._scopes(callee.body)

    def _repeats(self, node: Node) -> bool:
        """Whether it is a host loop, or holds one without a block around it."""
        if node.kind == "IF_STMT":
            return any(self._repeats(part) for part in node.parts if self._reaches(part))
        return node.kind in LOOPS and not self._is_ported(node)

    def _mark(self, statements: Sequence[Node]) -> None:
        levels = [(statement, self._visit(statement)) for statement in statements]
        for is_paused, run in groupby(levels, key=lambda pair: pair[1] != Level.NONE):
            if is_paused:
                paused = list(run)
                self._around(
                    paused[0][0], paused[-1][0], [_PAUSES[max(level for _, level in paused)]], ["offlens_resume();"]
                )
                self.pauses.append(paused[0][0])
        for statement in (statement for statement in statements if statement.kind == "DECL_STMT"):
            if local := next((variable for variable in statement.parts if self._holds_array(variable)), None):
                self.files.add(statement.file)
                self._edits.after(statement, [f"OFFLENS_RELEASE_AT_END_OF({local.name});"])

    def _holds_array(self, variable: Node) -> bool:
        type = variable.type
        if variable.kind != "VAR_DECL" or variable.is_global or type.is_reference or is_unrelated(type):
            return False
        if type.is_plain:
            return not 0 <= type.size_bytes <= 16 and bool(self._effects.level(type, True))
        return type.sort in ("record", "container", "array") and type.library_name != "span"

    def _visit(self, node: Node) -> Level:
        """Marks what can be marked inside a statement. Returns the pause that it needs as a whole."""
        if self._is_ported(node):
            self.kept.add((node.file, node.start))
            return Level.NONE
        reaches = bool(self._reaches(node))
        is_open = node.kind in ("COMPOUND_STMT", "IF_STMT", "SWITCH_STMT", *_LABELS) or (node.kind in LOOPS and reaches)
        if is_open and not node.starts_in_macro and node.kind != "CXX_FOR_RANGE_STMT":
            return self._open(node)
        if reaches:
            return Level.NONE if self._follow([node]) else Level.WRITES
        touches = self._touches(node, [])
        if touches and self._is_simple(node) and (hooks := self._hooks(node, touches)):
            self._around(node, node, hooks, [])
            return Level.NONE
        return max((touch.level for touch in touches), default=Level.NONE)

    def _touches(self, node: Node, but: Sequence[Node]) -> list[Touch]:
        """The end of a variable that the statement itself declares is guarded apart."""
        return [
            touch
            for touch in self._effects.touches(node, but)
            if touch.node.kind != "VAR_DECL" or touch.node.parent is not node
        ]

    def _follow(self, code: Sequence[Node]) -> bool:
        """Marks the functions that it calls, if it touches nothing itself."""
        callees = [callee for part in code for callee in self._callees(part) if self._reaches(callee)]
        starts = [part for callee in callees for part in callee.parts if part.cursor.kind.is_expression()]
        if any(map(self._reaches, starts)) or any(self._touches(part, callees) for part in (*code, *starts)):
            return False
        if not all(self._is_simple(part) for part in code if self._reaches(part)):
            return False
        for body in (callee.body for callee in callees if callee.body and callee.body not in self._marked):
            self._marked.add(body)
            self._mark(body.parts)
        return True

    def _is_simple(self, node: Node) -> bool:
        is_plain = node.kind in ("DECL_STMT", "RETURN_STMT") or node.cursor.kind.is_expression()
        return is_plain and not any(part.kind in ("LAMBDA_EXPR", "StmtExpr") for part in node.walk())

    def _open(self, node: Node) -> Level:
        if node.kind == "COMPOUND_STMT":
            self._mark(node.parts)
            return Level.NONE
        first = 1 + sum(part.kind in ("DECL_STMT", "VAR_DECL") for part in node.parts[:2])
        arms = node.parts[first:] if node.kind == "IF_STMT" else [node.loop_body]
        head = [part for part in node.parts if part not in arms]
        is_followed = any(map(self._reaches, head)) and self._follow(head)
        touches = [touch for part in head for touch in self._effects.touches(part) if not is_followed]
        hooks = self._hooks(head[0], touches) if touches and node.kind == "IF_STMT" and len(head) == 1 else []
        if not is_followed and (any(map(self._reaches, head)) or (touches and not hooks)):
            return Level.WRITES if self._reaches(node) else max(touch.level for touch in self._effects.touches(node))
        if hooks:
            self._around(node, node, hooks, [])
        for arm in arms:
            self._mark([arm])
        return Level.NONE

    def _hooks(self, code: Node, touches: Sequence[Touch]) -> list[str]:
        """Where each place that is touched can be named ahead of the statement."""
        nodes = list(code.walk())
        is_branching = any(
            part.kind == "CONDITIONAL_OPERATOR"
            or (part.kind == "BINARY_OPERATOR" and part.operator in ["&&", "||", ","])
            for part in nodes
        )
        declared = [part for part in nodes if part.kind == "VAR_DECL"]
        for touch in touches:
            inner = list(touch.node.walk())
            calls = (part for part in inner if part.kind == "CALL_EXPR" and part.name != "operator[]")
            is_steady = not any(map(has_effect, inner)) and not any(calls) and not any(map(touch.node.names, declared))
            if (
                is_branching
                or not touch.is_element
                or not is_steady
                or touch.node.starts_in_macro
                or code.starts_in_macro
            ):
                return []
        return list(dict.fromkeys(_hook(" ".join(touch.node.text.split()), touch.level) for touch in touches))

    def _before(self, node: Node, lines: list[str]) -> None:
        self.files.add(node.file)
        self._edits.before(node, lines, pragma_start(node))

    def _around(self, first: Node, last: Node, before: list[str], after: list[str]) -> None:
        is_bare = first.parent is not None and first.parent.kind not in ("COMPOUND_STMT", *_LABELS[:2])
        self._before(first, ["{", *before] if is_bare else before)
        self._edits.after(last, [*after, "}"] if is_bare else after)

    def setting(self, kernel: BoundKernel) -> Setting:
        """What a kernel's host code must do so that it reads nothing stale."""
        if (kernel.site.statement.file, kernel.site.statement.start) not in self.kept:
            return Setting()
        level, trace = self._effects.level, kernel.trace
        ends = [
            v
            for array in kernel.arrays
            for extent in (array.extent, array.returned)
            if extent
            for i in extent.intervals
            for v in (i.first, i.end, i.condition)
        ]
        firsts = [
            *(dimension.counter.first for dimension in trace.dimensions),
            *trace.at_start.values(),
            *kernel.requires,
        ]
        places = [part.place for value in (*kernel.counts, *ends, *firsts) for part in value.walk() if not part.varies]
        reads = [(p.text, level(p.array.type.element, False)) for p in reversed(places) if isinstance(p, Element)]
        written = {scalar.cell for scalar in kernel.scalars}
        shared = dict.fromkeys(
            use.cell
            for use in trace.uses
            if use.cell.text and overlaps.is_exposed(use.cell, [a for k in self._kernels for a in k.arrays])
        )
        reads += [(cell.text, level(cell.type, cell in written)) for cell in shared]
        opening = [_hook(text, touched) for text, touched in dict.fromkeys(reads) if touched]
        followed = [type for kernel in self._kernels for type in _followed(kernel)]
        changes = any(a.is_written and a.cell.type.element.may_alias(type) for a in kernel.arrays for type in followed)
        is_stale = any(level(type, False) for type in _followed(kernel))
        return Setting(True, is_stale, tuple(opening), ("offlens_subscripts_may_change();",) if changes else ())


def _followed(kernel: BoundKernel) -> list[Type]:
    """The types of the elements that the host reads when it goes through the subscripts."""
    places = (value.place for value in inspectors.inputs(inspected(kernel)))
    return [place.array.type.element for place in places if isinstance(place, Element)]
