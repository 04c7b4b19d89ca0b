"""Writes marks into the host's code, without those that an earlier one makes needless."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from offlens.ir.pointers.host import union
from offlens.kernel.c.syntax import Node
from offlens.rewrite.edits import Edits
from offlens.rewrite.memory import statements
from offlens.rewrite.memory.groups import Bits
from offlens.rewrite.memory.marks import Mark
from offlens.rewrite.memory.statements import Side, Spot

SUBSCRIPTS_MAY_CHANGE = "offlens_subscripts_may_change();"
_MOST_ELEMENTS = 8  # of a group that are marked one by one in a block
_UNBRACED = ("IF_STMT", "SWITCH_STMT", "FOR_STMT", "CXX_FOR_RANGE_STMT", "WHILE_STMT", "DO_STMT")
_LABELS = ("CASE_STMT", "DEFAULT_STMT", "LABEL_STMT")


def _split(bits: Bits, mask: int) -> tuple[int, int]:
    """Returns the kept groups that are only read, and those that are changed."""
    changed = bits.of(bits.groups(mask & (bits.writes | bits.releases)))
    return mask & bits.reads & ~changed, changed


def _in_lines(names: str) -> list[str]:
    return [line.rstrip(",") for line in textwrap.wrap(names.strip('"'), 70, break_long_words=False)]


def whole_marks(bits: Bits, mask: int) -> list[str]:
    """Returns the statements that allow what the bits stand for, anywhere in their groups."""
    read, changed = _split(bits, mask)
    lines = [f'offlens_host_reads("{names}");' for names in _in_lines(bits.names(read))]
    lines += (f'offlens_host_writes("{names}");' for names in _in_lines(bits.names(changed)))
    return [*lines, SUBSCRIPTS_MAY_CHANGE] if mask & bits.scans else lines


def _guards(bits: Bits, mask: int, variable: str) -> list[str]:
    read, changed = _split(bits, mask)
    lines = [f"OFFLENS_HOST_READS_AT_END_OF({variable}, {bits.names(read)});"] if read else []
    lines += [f"OFFLENS_HOST_WRITES_AT_END_OF({variable}, {bits.names(changed)});"] if changed else []
    return [*lines, f"OFFLENS_SUBSCRIPTS_CHANGE_AT_END_OF({variable});"] if mask & bits.scans else lines


class MarkWriter:
    def __init__(self, bits: Bits, launches: Mapping[str, Collection[tuple[int, int]]], edits: Edits) -> None:
        """`launches` are the lines and columns, by file, at which a kernel may run."""
        self._bits, self._launches, self._edits = bits, launches, edits
        self._whole: dict[tuple[str, int, int, str], int] = defaultdict(int)

    def write(self, marks: Collection[Mark]) -> list[Spot]:
        """Returns the spots at which it wrote something."""
        spots: dict[tuple[str, int, int, str], Spot] = {}
        narrow: dict[tuple[str, int, int, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
        counts = Counter(near for near, _ in {(_neighbourhood(mark), mark.element) for mark in marks})
        for mark in marks:
            spots.setdefault(mark.spot.key, mark.spot)
            if mark.element and counts[_neighbourhood(mark)] <= _MOST_ELEMENTS:
                narrow[mark.spot.key][mark.element] |= mark.mask
            else:
                self._whole[mark.spot.key] |= mark.mask
        written, braced = [], []
        for key, spot in sorted(spots.items()):
            lines = self._lines(spot, narrow[key])
            written += [spot] if lines else []
            node = spot.statement
            if lines and spot.side is Side.BEFORE:
                start = statements.start_above_pragmas(node)
                if needs_braces(node):
                    lines = [*self._open_brace(node, start), *lines]
                    braced.append(node)
                self._edits.before(node, lines, start)
        closings: dict[tuple[str, int], str] = defaultdict(str)
        for node in reversed(braced):  # innermost first
            has_own_line = self._edits.starts_line(node) or node.remark_end > node.statement_end
            closings[node.file, node.remark_end] += (
                f"\n{node.parent.indent}}}" if node.parent and has_own_line else " }"
            )
        for (file, end), text in closings.items():
            self._edits.splice(file, end, end, text)
        for spot in (spot for spot in written if spot.side is not Side.BEFORE):
            self._edits.after(spot.statement, self._lines(spot, narrow[spot.key]))
        return written

    def _open_brace(self, node: Node, start: int | None) -> list[str]:
        """Puts a brace at the end of the head above a statement. Where it cannot, it returns the brace as a line."""
        ahead = self._edits.original(node.file)[: node.start if start is None else start].rstrip()
        last_line = ahead.rpartition(b"\n")[2]
        if not last_line.endswith((b")", b"else")) or b"//" in last_line or b"#" in last_line:
            return ["{"]
        self._edits.splice(node.file, len(ahead), len(ahead), " {")
        return []

    def _lines(self, spot: Spot, elements: Mapping[str, int]) -> list[str]:
        bits, mask = self._bits, self._whole.get(spot.key, 0)
        if spot.variable:
            return _guards(bits, mask, spot.variable)
        done = self._allowed(self._earlier(spot.statement)) if spot.side is Side.BEFORE else 0
        lines = whole_marks(bits, mask & ~done)
        for element, own in sorted(elements.items(), key=lambda pair: len(pair[0])):  # a subscript before its element
            own &= ~(done | self._allowed(mask))
            if own & bits.releases:
                lines.append(f"OFFLENS_HOST_FREES({element}, {bits.names(own)});")
            elif own:
                lines.append(f"OFFLENS_HOST_{'WRITES' if own & bits.writes else 'READS'}({element});")
        return lines

    def _allowed(self, mask: int) -> int:
        """Returns all that the host may do after the marks for these bits."""
        return mask | _split(self._bits, mask)[1] | (self._bits.scans if mask & self._bits.scans else 0)

    def _earlier(self, node: Node) -> int:
        """Returns the bits of the marks that have run, since the last kernel, whenever a statement starts."""
        masks: list[int] = []
        while (parent := node.parent) and parent.kind.endswith("_STMT") and not statements.has_label(parent):
            is_block = parent.kind == "COMPOUND_STMT"
            ahead = [part for part in parent.children if part.start < node.start] if is_block else [parent]
            for statement in reversed(ahead):
                end = node.start if is_block or parent.kind == "IF_STMT" else parent.end
                first, last = (statements.position_of(node.unit, node.file, at) for at in (statement.start, end))
                if any(first <= launch < last for launch in self._launches.get(node.file, ())):
                    return union(masks)
                masks.append(self._whole.get(Spot(statement).key, 0))
            node = parent
        return union(masks)


def _neighbourhood(mark: Mark) -> tuple[str, int, int]:
    """Returns the same for marks that do the same to the same groups in one block."""
    block = mark.spot.statement.parent or mark.spot.statement
    return block.file, block.start, mark.mask


def needs_braces(node: Node) -> bool:
    parent = node.parent
    while parent and parent.kind in _LABELS:
        parent = parent.parent
    return parent is not None and parent.kind in _UNBRACED
