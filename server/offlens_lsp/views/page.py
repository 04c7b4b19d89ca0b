"""One open file together with the results for it."""

from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types

from offlens.common.places import Place
from offlens.model.projection import LoopResult
from offlens_lsp.analysis import Analysis
from offlens_lsp.anchors import Anchor
from offlens_lsp.client import Client
from offlens_lsp.documents import Document, Documents, uri_of
from offlens_lsp.ports import Ports
from offlens_lsp.state import State


@dataclass(frozen=True)
class Placed:
    result: LoopResult
    anchor: Anchor
    provisional: LoopResult | None  # for a stale loop, if it has been remodeled without a run


def location_of(place: Place, state: State, documents: Documents) -> types.Location:
    """Where an analysed position is now."""
    if (document := documents.get(place.file)) and state.holds(place.file):
        return types.Location(document.uri, document.range(state.anchors(document).place(place.line, place.column)))
    position = types.Position(max(place.line - 1, 0), 0)
    return types.Location(uri_of(place.file), types.Range(position, position))


@dataclass(frozen=True)
class Page:
    state: State
    ports: Ports
    client: Client
    document: Document
    documents: Documents
    scope: list[dict[str, str]]  # tells commands which project is meant, where there are several

    @property
    def analysis(self) -> Analysis:
        return self.state.require_analysis()

    @cached_property
    def loops(self) -> list[Placed]:
        """All in this file that ran, each after those around it."""
        results = self.state.analysis.by_file.get(self.document.path, []) if self.state.analysis else []
        if not results:
            return []
        anchors, provisional = self.state.anchors(self.document), self.state.provisional_in(self.document)
        placed = (Placed(result, anchors.loop(result.loop), provisional.get(result.loop.id)) for result in results)
        return sorted(placed, key=lambda loop: (loop.anchor.row, loop.anchor.start))

    def is_hot(self, loop: Placed) -> bool:
        return self.analysis.is_hot(loop.result, self.client.preferences.hot_threshold_percent)

    @property
    def hot_loops(self) -> list[Placed]:
        return list(filter(self.is_hot, self.loops))

    def range(self, loop: Placed) -> types.Range:
        return self.document.range(loop.anchor)

    def position_text(self, loop: int) -> str:
        """Names another loop: in this file by the line that it is on now."""
        other = self.analysis.loops[loop - 1]
        if other.file != self.document.path:
            return other.position
        return f"line {self.state.anchors(self.document).loop(other).row + 1}"

    def command(self, title: str, name: str, *arguments: object) -> types.Command:
        return types.Command(title=title, command=name, arguments=[*arguments, *self.scope])
