"""`offlens-lsp`: LSP requests and commands, each handed to the Session."""

import argparse
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from offlens import __version__
from offlens_lsp.documents import Document, path_of
from offlens_lsp.session import Session
from offlens_lsp.views import ANALYZE, CHECK_DEPENDENCIES

# Full text on each change: pygls counts lines otherwise than compilers do, which misplaces partial edits.
server = LanguageServer("offlens", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
session = Session(server)


@server.feature(types.INITIALIZE)
def initialize(parameters: types.InitializeParams) -> None:
    options = parameters.initialization_options
    session.trusted_by_client = isinstance(options, dict) and options.get("trusted") is True


@server.feature(types.INITIALIZED)
async def initialized(_: types.InitializedParams) -> None:
    folders = [Path(path_of(folder.uri)) for folder in server.workspace.folders.values()]
    session.start(Path(server.workspace.root_path or next(iter(folders), Path.cwd())))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(parameters: types.DidOpenTextDocumentParams) -> None:
    uri = parameters.text_document.uri
    document = session.documents[uri] = Document(uri, server.workspace.position_codec)
    document.set_text(parameters.text_document.text)
    session.publish(document)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(parameters: types.DidChangeTextDocumentParams) -> None:
    if document := session.documents.get(parameters.text_document.uri):
        document.set_text(server.workspace.get_text_document(document.uri).source)
        session.publish(document)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(parameters: types.DidCloseTextDocumentParams) -> None:
    session.documents.pop(parameters.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(parameters.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
async def code_lens(parameters: types.CodeLensParams) -> list[types.CodeLens]:
    await session.settled()
    view = session.view(parameters.text_document.uri)
    return view.lenses() if view else []


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
async def code_action(parameters: types.CodeActionParams) -> list[types.CodeAction]:
    await session.settled()
    view = session.view(parameters.text_document.uri)
    return view.actions(parameters.range) if view else []


@server.command(ANALYZE)
async def analyze(*_: Any) -> None:
    session.spawn(session.run("analyzing", ["--collect=offload", *session.program_arguments()]))


@server.command(CHECK_DEPENDENCIES)
async def check_dependencies(*arguments: Any) -> None:
    """Takes the ids as one list, or one by one."""
    loops = [loop for argument in arguments for loop in (argument if isinstance(argument, list) else [argument])]
    if not loops or not all(type(loop) is int for loop in loops):
        raise JsonRpcInvalidParams(f"{CHECK_DEPENDENCIES} takes a list of loop ids.")
    command = ["--collect=dependencies", f"--mark-up-list={','.join(map(str, loops))}", *session.program_arguments()]
    session.spawn(session.run("checking dependencies", command))


@server.command("offlens.cancel")
def cancel(*_: Any) -> None:
    session.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(prog="offlens-lsp", description="The offlens language server, on standard I/O.")
    parser.add_argument("--version", action="version", version=f"offlens-lsp {__version__}")
    parser.add_argument("--stdio", action="store_true", help="accepted for clients that pass it")
    parser.parse_args()
    try:
        server.start_io()
    finally:
        session.stop()
