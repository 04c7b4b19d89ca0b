"""The server's state: the latest results, the open documents, and the job that is running."""

import asyncio
import contextlib
import uuid
from collections.abc import Coroutine
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from offlens.errors import OfflensError
from offlens.model.projection import Projection
from offlens.settings import FILE_NAME, find_root, read_settings
from offlens.store.project import RESULTS, Project
from offlens_lsp import trust
from offlens_lsp.documents import Document, path_of
from offlens_lsp.jobs import Job
from offlens_lsp.views import View

TRUST, REFUSE = "Trust and run", "Not now"


class Session(FileSystemEventHandler):
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.documents: dict[str, Document] = {}
        self.projection: Projection | None = None
        self.root, self.trusted_by_client = Path.cwd(), False
        self._project = Project(self.root / ".offlens")
        self._observer = Observer()
        self._job: Job | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._loading = asyncio.Lock()
        self._first_load: asyncio.Task[None] | None = None
        self._configured = False  # offlens.toml names the program

    def start(self, root: Path) -> None:
        self.root, self._loop = find_root(root), asyncio.get_running_loop()
        self._observer.start()
        self._first_load = asyncio.ensure_future(self.reload())

    async def settled(self) -> None:
        """Lets the first requests see results that were there at the start."""
        if self._first_load:
            await asyncio.shield(self._first_load)

    def stop(self) -> None:
        self.cancel()
        self._observer.stop()

    def spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def tell(self, kind: types.MessageType, message: str) -> None:
        self._server.window_show_message(types.ShowMessageParams(kind, f"offlens: {message}"))

    def on_any_event(self, event: FileSystemEvent) -> None:
        """Called on the observer's thread. Results are renamed into place, and their folder may be new."""
        path = Path(str(event.dest_path or event.src_path))
        if event.event_type in ("created", "moved", "deleted", "closed") and (
            path.name in (RESULTS, FILE_NAME) or self._project.path.is_relative_to(path)
        ):
            self._loop.call_soon_threadsafe(lambda: self.spawn(self.reload()))

    def _watch(self) -> None:
        self._observer.unschedule_all()
        nearest = next(folder for folder in (self._project.path, *self._project.path.parents) if folder.is_dir())
        for folder in {self.root, nearest}:
            with contextlib.suppress(OSError):  # out of inotify watches: results still follow our own jobs
                self._observer.schedule(self, str(folder))

    async def reload(self) -> None:
        """Shows what the project directory holds, whoever collected it."""
        async with self._loading:
            try:
                settings = read_settings(self.root)
                self._project, self._configured = Project(self.root / settings.project_dir), bool(settings.program)
                self._watch()
                projection = await asyncio.to_thread(self._project.load_projection)
            except (OfflensError, OSError) as error:
                self._watch()
                self.tell(types.MessageType.Error, str(error))
                return
            if projection == self.projection:
                return
            self.projection = projection
        for document in self.documents.values():
            self.publish(document)
        workspace = self._server.client_capabilities.workspace
        if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
            self._server.workspace_code_lens_refresh(None)

    def view(self, uri: str) -> View | None:
        document = self.documents.get(uri)
        if document is None or self.projection is None:
            return None
        document.set_analysed(self.projection.sources.get(path_of(uri)))
        return View(self.projection, document, self.documents)

    def publish(self, document: Document) -> None:
        view = self.view(document.uri)
        parameters = types.PublishDiagnosticsParams(document.uri, view.diagnostics() if view else [])
        self._server.text_document_publish_diagnostics(parameters)

    def program_arguments(self) -> list[str]:
        """Without a program in offlens.toml, the one that the command line last analysed."""
        program = self.projection.program if self.projection and not self._configured else None
        return [f"--app-working-dir={program.directory}", "--", *program.command] if program else []

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    async def _may_run(self) -> bool:
        if self.trusted_by_client or trust.is_trusted(self.root):
            return True
        question = f"offlens will compile the code in {self.root} and run its program. Do you trust this folder?"
        actions = [types.MessageActionItem(TRUST), types.MessageActionItem(REFUSE)]
        try:
            answer = await self._server.window_show_message_request_async(
                types.ShowMessageRequestParams(types.MessageType.Warning, question, actions)
            )
        except JsonRpcException:
            answer = None
        if answer is None or answer.title != TRUST:
            self.tell(types.MessageType.Info, "Nothing was run, since the workspace is not trusted.")
            return False
        trust.remember_trust(self.root)
        return True

    async def run(self, title: str, arguments: list[str]) -> None:
        """Runs a command line. A newer job takes the place of a running one."""
        if not await self._may_run():
            return
        self.cancel()
        self._job = job = Job(arguments, self.root)
        token, progress = await self._progress_token(), self._server.work_done_progress
        if token:
            progress.begin(token, types.WorkDoneProgressBegin(f"offlens: {title}", cancellable=True))
            progress.tokens[token].add_done_callback(lambda future: job.cancel() if future.cancelled() else None)
        outcome = await job.run(
            lambda step: progress.report(token, types.WorkDoneProgressReport(message=step)) if token else None
        )
        await self.reload()
        if outcome.error:
            self.tell(types.MessageType.Error, "\n".join(outcome.error))
        for warning in outcome.warnings:
            self.tell(types.MessageType.Warning, warning)
        if token:
            progress.end(
                token,
                types.WorkDoneProgressEnd(
                    message="cancelled" if outcome.cancelled else "failed" if outcome.error else "done"
                ),
            )

    async def _progress_token(self) -> str | None:
        window, token = self._server.client_capabilities.window, str(uuid.uuid4())
        if not window or not window.work_done_progress:
            return None
        try:
            await self._server.work_done_progress.create_async(token)
        except JsonRpcException:
            return None
        return token
