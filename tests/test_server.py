"""The real server, over standard input and output."""

import ast
import asyncio
import os
import re
import select
import shutil
import sys

import pytest
import pytest_lsp
from lsprotocol import types

from workspace import MANDELBROT, REPOSITORY

LENS = re.compile(r"[\d.]+× on Gen9 GT2 vs 1 core · Compute bound · Parallel: Proven · 2\.1 MB transfer, 0 ms")
SCATTER = """
double a[4000]; int order[4000];
int main(void) {
  for (int i = 0; i < 4000; i++) order[i] = i / 2;
  for (int round = 0; round < 8000; round++)
    for (int i = 1; i < 4000; i++) {
      double before = a[order[i]];
      a[i] = before / 3 + 1;
    }
  return a[9] < 0;
}
"""


class Editor:
    def __init__(self, folder):
        self.folder, self.events, self.answer = folder, asyncio.Queue(), None

    async def start(self, **options):
        self.client = client = pytest_lsp.LanguageClient(converter_factory=pytest_lsp.client.default_converter)
        for method in (types.PROGRESS, types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, types.WINDOW_SHOW_MESSAGE):
            client.feature(method)(lambda parameters: self.events.put_nowait(parameters))
        client.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda parameters: None)
        client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)(lambda question: self.answer(question))
        state = {"XDG_STATE_HOME": str(self.folder.parent / f"{self.folder.name}-state")}
        await client.start_io(
            sys.executable, "-c", "from offlens_lsp.server import main; main()", env=os.environ | state
        )
        capabilities = types.ClientCapabilities(window=types.WindowClientCapabilities(work_done_progress=True))
        await client.initialize_session(
            types.InitializeParams(capabilities, root_uri=self.folder.as_uri(), initialization_options=options)
        )

    async def stop(self):
        await self.client.shutdown_session()
        await self.client.stop()

    def open(self, name):
        self.document = types.TextDocumentIdentifier((self.folder / name).as_uri())
        item = types.TextDocumentItem(self.document.uri, "c", 1, (self.folder / name).read_text())
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, text):
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, self.document.uri), [change])
        )

    async def run(self, command, *arguments):
        await self.client.workspace_execute_command_async(types.ExecuteCommandParams(command, list(arguments)))

    async def until(self, wanted):
        async with asyncio.timeout(300):
            while not wanted(event := await self.events.get()):
                pass
        return event

    async def until_progress(self, key, start):
        return await self.until(
            lambda event: isinstance(event, types.ProgressParams) and str(event.value.get(key)).startswith(start)
        )

    async def until_diagnostics(self):
        return (await self.until(lambda event: getattr(event, "diagnostics", None))).diagnostics

    async def lenses(self):
        return await self.client.text_document_code_lens_async(types.CodeLensParams(self.document))


@pytest.fixture
async def editor(workspace):
    for name in ("mandelbrot.c", "offlens.toml"):
        shutil.copy(MANDELBROT / name, workspace.folder)
    editor = Editor(workspace.folder)
    yield editor
    await editor.stop()


async def test_analyze_shows_the_mandelbrot_lens(editor):
    await editor.start(trusted=True)
    editor.open("mandelbrot.c")
    await editor.run("offlens.analyze")
    first = (await editor.until_diagnostics())[0]
    assert (first.source, first.range) == ("offlens", types.Range(types.Position(8, 2), types.Position(8, 5)))
    lens = (await editor.lenses())[0]
    assert lens.range.start.line == 8 and LENS.fullmatch(lens.command.title)

    text = (editor.folder / "mandelbrot.c").read_text()
    editor.type("// \f a new line\n" + text)
    assert (moved := (await editor.lenses())[0]).range.start.line == 9 and moved.command.title == lens.command.title
    editor.type(text.replace("<= 4", "<= 9"))
    assert (await editor.lenses())[0].command.title.startswith("Stale: ")


async def test_results_of_the_command_line_appear_without_trust(editor, workspace):
    await editor.start()
    editor.open("mandelbrot.c")
    assert not await editor.lenses()
    await asyncio.to_thread(workspace.offlens, "--collect=offload")
    assert LENS.search((await editor.until_diagnostics())[0].message)


async def test_nothing_runs_until_the_user_trusts_the_workspace(editor, workspace):
    workspace.write("offlens.toml", 'program = ["missing.c"]\nbuild-command = "touch ran"\n')
    editor.answer = lambda question: question.actions[1]
    await editor.start(trusted="yes")
    await editor.run("offlens.analyze")
    await editor.until(lambda event: "not trusted" in getattr(event, "message", ""))
    assert not (workspace.folder / "ran").exists()
    editor.answer = lambda question: question.actions[0]
    await editor.run("offlens.analyze")
    await editor.until(lambda event: "There is no program missing.c" in getattr(event, "message", ""))
    await editor.until_progress("message", "failed")
    (workspace.folder / "ran").unlink()

    await editor.stop()
    editor.answer = lambda question: question.actions[1]
    await editor.start()
    await editor.run("offlens.analyze")
    await editor.until_progress("message", "failed")
    assert (workspace.folder / "ran").exists()


async def test_checking_dependencies_refreshes_the_lens_and_points_at_both_accesses(editor, workspace):
    workspace.write("scatter.c", SCATTER)
    (workspace.folder / "offlens.toml").unlink()
    workspace.offlens("--collect=offload", "--", "scatter.c")
    await editor.start(trusted=True)
    editor.open("scatter.c")
    assert "Parallel: Assumed" in (await editor.lenses())[-1].command.title
    inside = types.Range(types.Position(5, 8), types.Position(5, 8))
    (action,) = await editor.client.text_document_code_action_async(
        types.CodeActionParams(editor.document, inside, types.CodeActionContext([]))
    )
    command = ast.literal_eval(action.command)  # lsprotocol reads an action that has a command as a bare Command
    assert (action.title, command["command"]) == ("Check dependencies", "offlens.checkDependencies")
    await editor.run(command["command"], *command["arguments"])
    event = await editor.until(
        lambda event: any(
            each.code == "dependence" and each.range.start.line == 4 for each in getattr(event, "diagnostics", ())
        )
    )
    found = [each for each in event.diagnostics if each.code == "dependence"][-1]
    assert [each.location.range.start.line for each in found.related_information] == [
        6,
        5,
    ] and "usually removes" in found.message
    assert "Dependency: RAW" in (await editor.lenses())[-1].command.title


@pytest.mark.parametrize("by_command", [True, False])
async def test_cancelling_ends_the_program(editor, workspace, by_command):
    os.mkfifo(gate := workspace.folder / "gate")
    workspace.write(
        "mandelbrot.c",
        '#include <stdio.h>\n#include <unistd.h>\nint main(void) { fopen("gate", "w"); for (;;) pause(); }',
    )
    await editor.start(trusted=True)
    await editor.run("offlens.analyze")
    begun = await editor.until_progress("kind", "begin")
    with await asyncio.to_thread(gate.open) as held:  # the program holds the other end for as long as it lives
        assert not select.select([held], [], [], 0)[0]
        if by_command:
            await editor.run("offlens.cancel")
        else:
            editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(begun.token))
        await editor.until_progress("message", "cancelled")
        assert select.select([held], [], [], 60)[0] and held.read() == ""


@pytest.mark.tools
def test_neovim_shows_the_mandelbrot_lens_with_the_readmes_configuration(workspace, tool):
    for name in ("mandelbrot.c", "offlens.toml"):
        shutil.copy(MANDELBROT / name, workspace.folder)
    configuration = (REPOSITORY / "editor-clients/neovim/offlens.lua").read_text()
    assert configuration in (REPOSITORY / "README.md").read_text()
    workspace.write("test.lua", configuration + """
vim.fn.inputlist = function() return 1 end
vim.ui.select = function(items, _, choose) choose(items[1], 1) end
vim.cmd.edit("mandelbrot.c")
assert(vim.wait(60000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end), "the server did not attach")
vim.cmd.OfflensAnalyze()
local function row_of_lens()
  vim.cmd("redraw")
  for row = 1, vim.o.lines do
    local cells = {}
    for column = 1, vim.o.columns do cells[column] = vim.fn.screenstring(row, column) end
    if table.concat(cells):find("Gen9") then return table.concat(cells) end
  end
end
assert(vim.wait(240000, row_of_lens, 200), "no lens was drawn")
local title = vim.lsp.codelens.get({ bufnr = 0 })[1].lens.command.title
io.stdout:write(row_of_lens(), "\\n", title, "\\n", vim.diagnostic.get(0)[1].source)
vim.cmd("qa!")
""")  # fmt: skip
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(workspace.folder / "state")}
    shown = tool(
        "nvim",
        "--clean",
        "--headless",
        "-n",
        "-l",
        "test.lua",
        cwd=workspace.folder,
        env=environment,
    )
    on_screen, title, source = shown.split("\n")
    assert LENS.fullmatch(title) and title.startswith(on_screen.strip()) and source == "offlens"
