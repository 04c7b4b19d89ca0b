"""Commands that choose the program, run it, or stop it."""

import asyncio
import shlex

import tomlkit

from offlens.common.errors import InputError, OfflensError
from offlens.common.settings import FILE_NAME
from offlens_lsp import configuration, first_run, names
from offlens_lsp.client import Choice
from offlens_lsp.commands.registry import Context, command
from offlens_lsp.documents import uri_of
from offlens_lsp.trust import commands_of
from offlens_lsp.work import orders
from offlens_lsp.work.jobs import Lane


def start(context: Context, title: str, task: orders.Task) -> None:
    context.session.runs.lanes.cancel(Lane.SAVE)
    context.session.analyzer.start(title, task)


@command(names.ANALYZE)
async def analyze(context: Context) -> None:
    await context.session.refresh()
    if context.state.run_settings.program or context.state.mistake:
        start(context, "analyzing", orders.Analyze())
    else:
        await select_program(context)


@command(names.SELECT_PROGRAM)
async def select_program(context: Context) -> None:
    client, state = context.client, context.state
    candidate = await _choose_program(context)
    if candidate is None:
        return
    if not candidate.usable:
        raise OfflensError(candidate.lack)
    before = state.settings.program
    arguments = list(before[1:]) if before[:1] == (candidate.program,) else []
    if client.offers("prompts"):
        text = await client.enter(
            f"Arguments for {candidate.program}, for a run of a second or more", shlex.join(arguments)
        )
        if text is None:
            return
        try:
            arguments = shlex.split(text)
        except ValueError as error:
            raise InputError(f"The arguments cannot be read: {error}. Write them as in a shell.") from error

    def write(table: tomlkit.TOMLDocument) -> None:
        table["program"] = [candidate.program, *arguments]
        if candidate.build_command:
            table.setdefault("build-command", candidate.build_command)

    seen = context.session.runs.permission.has_seen(state.run_settings) or not commands_of(state.settings)
    configuration.edit(state.settings_file, context.workspace.documents, write)
    await context.session.refresh()
    if seen:  # the rest of the file may still be somebody else's
        context.session.runs.permission.see(state.run_settings)
    if not client.offers("prompts"):
        question = f"{FILE_NAME} now names {candidate.program}. Does it need arguments?"
        analyze_now, add_arguments = "No, analyze it", "Yes, let me add them"
        if await client.ask(question, [analyze_now, add_arguments]) != analyze_now:
            await client.show(uri_of(state.settings_file))
            return
    start(context, "analyzing", orders.Analyze())


async def _choose_program(context: Context) -> first_run.Candidate | None:
    found = await asyncio.to_thread(first_run.candidates, context.state.root, context.document)
    if not found:
        raise OfflensError(
            f"{context.state.root} has no executable in a build folder, and the open file has no `main`. Build the "
            f"program with -O2 -g, or name it as `program` in {FILE_NAME}."
        )
    choices = [Choice(candidate.program, candidate.lack or candidate.build_command) for candidate in found]
    index = await context.client.choose("Which program should offlens analyze?", choices) if len(found) > 1 else 0
    return None if index is None else found[index]


@command(names.CHECK_DEPENDENCIES)
async def check_dependencies(context: Context, first: int | list[int], *more: int) -> None:
    """Takes the ids as one list, or one by one."""
    analysis = context.state.require_analysis()
    loops = tuple(analysis.result(loop).loop.id for loop in (*(first if isinstance(first, list) else [first]), *more))
    if not loops:
        raise InputError(f"{names.CHECK_DEPENDENCIES} takes a list of loop ids, and it was empty.")
    start(context, "checking dependencies", orders.CheckDependencies(loops, analysis.loops))


@command(names.CANCEL)
async def cancel(context: Context) -> None:
    for session in context.workspace.sessions.values():
        session.runs.lanes.cancel(Lane.SAVE, Lane.PROGRAM, Lane.PORT, Lane.REPORT)
