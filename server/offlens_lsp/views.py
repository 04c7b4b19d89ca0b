"""Lenses, diagnostics and code actions for one document. All are answered from memory."""

from collections.abc import Iterator, Mapping

from lsprotocol import types
from pygls.uris import from_fs_path

from offlens.findings import Dependence
from offlens.model.projection import LoopResult, Projection
from offlens.places import Place
from offlens.report import dependences
from offlens.report.lens import lens_text
from offlens_lsp.documents import Document, path_of

ANALYZE, CHECK_DEPENDENCIES = "offlens.analyze", "offlens.checkDependencies"
_MATTERS = 0.01  # of the run


class View:
    def __init__(self, projection: Projection, document: Document, documents: Mapping[str, Document]) -> None:
        self._projection, self._document = projection, document
        self._open = {path_of(uri): each for uri, each in documents.items()}
        path = path_of(document.uri)
        self._loops = [result for result in projection.loops if result.loop.file == path]

    def _matters(self, result: LoopResult) -> bool:
        """Hot loops, and those that the user asked about. If nothing was timed, all do."""
        total_s = self._projection.program.measured_time_s
        hot = total_s is None or (result.total_time_s or 0) >= _MATTERS * total_s
        return hot or bool(result.offloaded) or result.checked_calls is not None

    def _range(self, result: LoopResult) -> types.Range:
        return self._document.word_at(result.loop.line, result.loop.column)

    def _is_stale(self, result: LoopResult) -> bool:
        return not self._document.is_unchanged(result.loop.line, result.loop.end_line)

    def _title(self, result: LoopResult) -> str:
        return "Stale: " * self._is_stale(result) + lens_text(result, self._projection)

    def lenses(self) -> list[types.CodeLens]:
        lenses = []
        for result in filter(self._matters, self._loops):
            command = types.Command(title=self._title(result), command=ANALYZE)
            if result.checkable and not self._is_stale(result):
                command = types.Command(title=command.title, command=CHECK_DEPENDENCIES, arguments=[[result.loop.id]])
            lenses.append(types.CodeLens(self._range(result), command))
        return lenses

    def diagnostics(self) -> list[types.Diagnostic]:
        return [each for result in filter(self._matters, self._loops) for each in self._diagnostics(result)]

    def _diagnostics(self, result: LoopResult) -> Iterator[types.Diagnostic]:
        severity, title = types.DiagnosticSeverity, self._title(result)
        message = f"Worth offloading: {title}" if result.offloaded else title
        if result.estimate and result.why_not_offloaded:
            message = f"{result.why_not_offloaded} {title}"
        yield types.Diagnostic(
            self._range(result),
            message,
            severity.Information if result.offloaded else severity.Hint,
            code="offload" if result.offloaded else "not-offloaded",
            source="offlens",
        )
        for dependence in result.dependencies:
            yield types.Diagnostic(
                self._range(result),
                f"{dependences.describe(dependence)} {dependences.remedy(dependence)}",
                severity.Hint
                if result.inside
                else severity.Warning
                if result.dependency_basis == "user"
                else severity.Information,
                code="dependence",
                source="offlens",
                related_information=self._accesses(dependence),
            )

    def _accesses(self, dependence: Dependence) -> list[types.DiagnosticRelatedInformation]:
        first, then = dependences.verbs(dependence)
        texts = f"`{dependence.variable}` is {first} here", f"and {then} here by a later iteration"
        places = dependence.source, dependence.sink
        return [
            types.DiagnosticRelatedInformation(self._location(p), text) for p, text in zip(places, texts, strict=True)
        ]

    def _location(self, place: Place) -> types.Location:
        if document := self._open.get(place.file):
            return types.Location(document.uri, document.word_at(place.line, place.column))
        position = types.Position(place.line - 1, 0)
        return types.Location(from_fs_path(place.file) or place.file, types.Range(position, position))

    def actions(self, selected: types.Range) -> list[types.CodeAction]:
        """For the innermost loop around the selection."""
        starts = ((self._range(result).start.line, result) for result in self._loops)
        around = [r for line, r in starts if line <= selected.start.line <= line + r.loop.end_line - r.loop.line]
        result = max(around, key=lambda each: (each.loop.line, -each.loop.column), default=None)
        if result is None or self._is_stale(result):
            return []
        command = types.Command(title="Check dependencies", command=CHECK_DEPENDENCIES, arguments=[[result.loop.id]])
        return [types.CodeAction(command.title, types.CodeActionKind.QuickFix, command=command)]
