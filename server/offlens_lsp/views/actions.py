"""Code actions. Listing them compiles nothing: a port is made when it is resolved, or by its command."""

from collections.abc import Iterator

import msgspec
from lsprotocol import types

from offlens.build.flags import is_fortran
from offlens.common.units import plural
from offlens.measured.findings import PARALLEL_TYPES, Basis, DependencyType
from offlens.model.projection import LoopResult
from offlens.report.lens import companions
from offlens.rewrite.back_ends import BACK_ENDS
from offlens_lsp import names
from offlens_lsp.port_data import Wish
from offlens_lsp.views.page import Page, Placed

_QUICK_FIX, _REWRITE, _SOURCE = "quickfix", "refactor.rewrite", "source.offlens"


class PortData(msgspec.Struct, frozen=True):
    """What an unresolved action carries."""

    wish: Wish
    uri: str
    version: int


def actions(page: Page, selected: types.Range, only: list[str] | None, may_run: bool) -> list[types.CodeAction]:
    """`may_run` says that a port could be made without a question to the user."""
    row = selected.start.line
    around = [loop for loop in page.loops if loop.anchor.row <= row <= loop.anchor.last_row]
    here = next((loop for loop in around if loop.anchor.row == row), None)
    found: list[types.CodeAction] = []
    if loop := here or next(filter(page.is_hot, reversed(around)), None):
        found += _on_dependences(page, loop)
        region = here or next((outer for outer in around if outer.result.offloaded), loop)
        found += _ports(page, region, may_run) if page.analysis.projection.device else ()
        found += _pick(page, region)
    found += _on_program(page)
    return [action for action in found if not only or any(f"{action.kind}.".startswith(f"{kind}.") for kind in only)]


def _carrying(command: types.Command, kind: str) -> types.CodeAction:
    return types.CodeAction(command.title, kind, command=command)


def _on_dependences(page: Page, loop: Placed) -> Iterator[types.CodeAction]:
    result, number = loop.result, loop.result.loop.id
    if loop.anchor.stale:
        return
    yield _carrying(page.command("Check dependencies", names.CHECK_DEPENDENCIES, [number]), _QUICK_FIX)
    if result.dependency_basis is Basis.USER:
        yield _carrying(page.command("Remove the loop's mark", names.MARK_LOOP, number, "none"), _QUICK_FIX)
        return
    if result.dependency_type is not DependencyType.PARALLEL_PROVEN:
        yield _carrying(page.command("Mark the loop as parallel", names.MARK_LOOP, number, "parallel"), _QUICK_FIX)
    if not result.dependencies:
        yield _carrying(page.command("Mark the loop as dependent", names.MARK_LOOP, number, "dependent"), _QUICK_FIX)


def _pick(page: Page, loop: Placed) -> Iterator[types.CodeAction]:
    number, picked = loop.result.loop.id, page.state.picked
    if loop.result.estimate and not loop.anchor.stale:
        title = "Drop from the picked regions" if number in picked else "Pick, and estimate the whole program"
        yield _carrying(page.command(title, names.PICK_REGIONS, sorted(picked ^ {number})), _QUICK_FIX)


def _on_program(page: Page) -> Iterator[types.CodeAction]:
    """Yields the commands on the whole program, for editors that have no other way to run one."""
    if page.client.offers("prompts"):
        return
    titles = {names.ANALYZE: "Analyze the program for GPU offload"}
    if page.state.analysis:
        titles |= {names.SHOW_REGIONS: "Go to a region worth offloading", names.COMPARE_DEVICES: "Compare GPUs"}
    yield from (_carrying(page.command(title, name), _SOURCE) for name, title in titles.items())


def _ports(page: Page, loop: Placed, may_run: bool) -> Iterator[types.CodeAction]:
    result, refusals = loop.result, page.ports.refusals
    obstacle = "The loop has been edited. Save it and analyze again." if loop.anchor.stale else page.ports.obstacle()
    others = companions(result, page.analysis.projection)
    for back_end in BACK_ENDS:
        if not BACK_ENDS[back_end].ports_c and not is_fortran(result.loop.file):
            continue
        label = BACK_ENDS[back_end].title
        reason = obstacle or _reason(page, back_end, result)
        yield _port(page, f"Port to {label}", Wish(back_end, (result.loop.id,)), reason, may_run)
        if not reason and (portable := [other for other in others if (back_end, other) not in refusals]):
            count = f"{len(portable)} of the {len(others)}" if len(portable) < len(others) else len(others)
            title = f"Port to {label} with {count} other loop{plural(len(others))} sharing its data"
            yield _port(page, title, Wish(back_end, (result.loop.id, *portable)), None, may_run)
    if obstacle:
        yield _carrying(page.command("Analyze again", names.ANALYZE), _QUICK_FIX)
        return
    for name, outliner in BACK_ENDS.items():
        refusal = refusals.get((name, result.loop.id))
        if outliner.offers_outlines and refusal and refusal.outline:
            title = f"Insert a {outliner.title} outline with gaps"
            yield _port(page, title, Wish(name, (result.loop.id,), True), None, may_run)
    first = next(iter(BACK_ENDS.values()))
    if page.client.offers("preview") and not _reason(page, first.name, result):
        wish = msgspec.to_builtins(Wish(first.name, (result.loop.id,)))
        preview = page.command(f"Preview the {first.title} port", names.PREVIEW_PORT, wish)
        yield _carrying(preview, f"{_REWRITE}.preview")


def _reason(page: Page, back_end: str, result: LoopResult) -> str | None:
    """Returns why a port would be refused. Until the rewriter has judged it, the results give the usual reasons."""
    if refusal := page.ports.refusals.get((back_end, result.loop.id)):
        return str(refusal)
    dependent = result.dependency_type not in (*PARALLEL_TYPES, None) and not result.checkable
    if result.estimate is None or dependent:
        return result.why_not_offloaded if not result.inside else "Its iterations must run in order."
    return None


def _port(page: Page, title: str, wish: Wish, reason: str | None, may_run: bool) -> types.CodeAction:
    """Returns the action for a port. One that must first run the program, or ask, carries a command.

    It would take too long for a request, which editors give up on.
    """
    client, kind = page.client, f"{_REWRITE}.{wish.back_end}"
    if wish.outline:
        kind += ".outline"
    if reason and client.can("text_document.code_action.disabled_support"):
        return types.CodeAction(title, kind, disabled=types.CodeActionDisabled(reason))
    resolves = "edit" in (client.can("text_document.code_action.resolve_support.properties") or ())
    unchecked = any(page.analysis.result(loop).checkable for loop in wish.loops)
    if resolves and may_run and not unchecked and not reason:
        data = PortData(wish, page.document.uri, page.document.version)
        return types.CodeAction(title, kind, data=msgspec.to_builtins(data))
    if reason:
        title += f" (refused: {reason})"
    elif unchecked:
        title += ", checking dependencies first"
    return _carrying(page.command(title, names.PORT, msgspec.to_builtins(wish)), kind)
