"""Ports: which loops can have one, and the rewriter's output as an edit of the editor's buffers."""

import os
from collections.abc import Iterator

from lsprotocol import types
from pygls.workspace import PositionCodec

from offlens.common.errors import OfflensError
from offlens.common.files import file_digest
from offlens.rewrite.back_ends import BACK_ENDS
from offlens_lsp.analysis import Analysis
from offlens_lsp.anchors import Anchors
from offlens_lsp.client import Client
from offlens_lsp.documents import Documents, uri_of
from offlens_lsp.port_data import Edit, Port, Refusal, Wish
from offlens_lsp.state import State
from offlens_lsp.texts import Text
from offlens_lsp.work import orders
from offlens_lsp.work.jobs import Lane
from offlens_lsp.work.runs import Runs


class Ports:
    def __init__(self, state: State, runs: Runs, client: Client, documents: Documents) -> None:
        self._state, self._runs, self._client, self._documents = state, runs, client, documents
        self.refusals: dict[tuple[str, int], Refusal] = {}
        self._judged: object = None  # all that the refusals depend on
        self._complete = False

    def obstacle(self) -> str | None:
        """Why nothing can be ported now. The rewriter reads the analysed files from disk."""
        for document in (document for document in self._documents.values() if self._state.holds(document.path)):
            if not self._state.anchors(document).is_identical:
                name = os.path.basename(document.path)
                return f"{name} has changed since it was analysed. Save it and analyze again."
        return None

    def judge(self, analysis: Analysis) -> None:
        """Finds out in the background which ports would be refused."""
        projection, lanes = analysis.projection, self._runs.lanes
        verdicts = projection.sources, [(result.loop.id, result.dependency_type) for result in projection.loops]
        if verdicts != self._judged:
            lanes.cancel(Lane.JUDGE)
            self.refusals, self._judged, self._complete = {}, verdicts, False
        threshold = self._client.preferences.hot_threshold_percent
        loops = tuple(
            result.loop.id for result in projection.loops if result.offloaded or analysis.is_hot(result, threshold)
        )
        idle = not lanes.is_busy(Lane.PROGRAM) and not lanes.is_busy(Lane.JUDGE)
        if idle and loops and projection.device and not self._complete and self._runs.is_allowed:
            self._client.spawn(lanes.start(Lane.JUDGE, lambda: self._judge(loops)))

    async def _judge(self, loops: tuple[int, ...]) -> None:
        def on_event(event: orders.Event) -> None:
            if isinstance(event, orders.Ported):
                port = event.port
                self.refusals |= {(port.back_end, refusal.loop): refusal for refusal in reversed(port.refusals)}

        await self._runs.lanes.finished(Lane.STORE)
        await self._runs.quietly(orders.Judge(loops), on_event)
        self._complete = True
        self._client.log(f"ports: {len(loops)} loops judged")

    async def make(self, wish: Wish) -> Port:
        """Takes the place of a port that is still being made."""
        for loop in wish.loops:
            self._state.require_analysis().result(loop)
        return await self._runs.lanes.start(Lane.PORT, lambda: self._make(wish))

    async def _make(self, wish: Wish) -> Port:
        loops = self._state.require_analysis().loops
        if obstacle := self.obstacle():
            raise OfflensError(obstacle)
        settings = await self._runs.allowed_settings()
        await self._runs.stored()
        title = f"porting to {BACK_ENDS[wish.back_end].title}"
        answer = await self._runs.run(Lane.PORT, title, orders.MakePort(wish), settings)
        assert isinstance(answer, orders.Ported)
        port = answer.port
        if port.refusals:
            raise OfflensError("\n".join(["Nothing was ported.", *map(str, port.refusals)]))
        if self._state.require_analysis().loops != loops:
            raise OfflensError("The program was analysed again meanwhile, so nothing was ported. Try again.")
        return port

    def edit(self, port: Port) -> types.WorkspaceEdit:
        """One edit for all files, which holds only for the versions of them that are open now."""
        changes = list(self._changes(port))
        if self._client.can("workspace.workspace_edit.document_changes"):
            return types.WorkspaceEdit(document_changes=changes)
        edits = (change for change in changes if isinstance(change, types.TextDocumentEdit))
        plain = {
            change.text_document.uri: [edit for edit in change.edits if isinstance(edit, types.TextEdit)]
            for change in edits
        }
        return types.WorkspaceEdit(changes=plain)

    def _changes(self, port: Port) -> Iterator[types.CreateFile | types.TextDocumentEdit]:
        for file in port.files:
            name, document = os.path.basename(file.path), self._documents.get(os.path.realpath(file.path))
            on_disk = file_digest(file.path) if os.path.exists(file.path) else None
            if on_disk != file.digest or (document and not Anchors(file.before(), document.text).is_identical):
                raise OfflensError(f"{name} changed while the port was made, so nothing was ported. Try again.")
            if not (text := file.before()).is_utf8:
                raise OfflensError(f"{name} is not in UTF-8. Port it with `offlens --rewrite` instead.")
            uri = document.uri if document else uri_of(file.path)
            if file.digest is None:
                if "create" not in (self._client.can("workspace.workspace_edit.resource_operations") or ()):
                    raise OfflensError(f"This editor cannot create {name}. Port with `offlens --rewrite` instead.")
                yield types.CreateFile(uri)
            codec = self._client.server.workspace.position_codec
            yield types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(uri, document.version if document else None),
                [_text_edit(edit, document.text if document else text, codec) for edit in file.edits],
            )


def _text_edit(edit: Edit, text: Text, codec: PositionCodec) -> types.TextEdit:
    def start_of(line: int) -> types.Position:
        if line > len(text.lines):  # the last line has no line end
            return types.Position(len(text.lines) - 1, codec.client_num_units(text.lines[-1]))
        return types.Position(line - 1, 0)

    replaced = types.Range(start_of(edit.start_line), start_of(edit.end_line))
    return types.TextEdit(replaced, edit.text.removeprefix("\ufeff"))  # editors keep that mark apart from the text
