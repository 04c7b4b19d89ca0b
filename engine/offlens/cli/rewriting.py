"""`--rewrite`: shows or applies a port, and says what else the user must know."""

import os

from offlens.cli.invocation import Invocation
from offlens.cli.output import write
from offlens.cli.terminal import say
from offlens.common.errors import OfflensError
from offlens.report import ports
from offlens.workflow import porting
from offlens.workflow.applying import apply_changes


def rewrite(invocation: Invocation) -> None:
    arguments, workspace, request = invocation.arguments, invocation.workspace, invocation.porting
    as_json = arguments.format == "json"
    if arguments.dry_run:
        outcome = porting.judge(workspace, request)
        write(invocation, ports.port_json(outcome) if as_json else ports.judgement_text(outcome))
        return
    outcome = porting.port(workspace, request)
    if outcome.verification:
        for line in ports.verification_lines(outcome):
            say(line)
    if failure := _failure(outcome):
        write(invocation, ports.port_json(outcome) if as_json else "")
        raise OfflensError("\n".join(failure))
    diff = ""
    if arguments.in_place:
        apply_changes(outcome.changes)
        names = ", ".join(os.path.relpath(change.path) for change in outcome.changes)
        workspace.progress.step(f"wrote {names or 'nothing'}")
    else:
        diff = "".join(change.diff(os.getcwd()) for change in outcome.changes)
    if outcome.promise and outcome.estimates:
        say(ports.promise_text(outcome.promise, len(outcome.estimates)))
    for note in outcome.notes:
        say(note)
    write(invocation, ports.port_json(outcome) if as_json else diff)


def _failure(outcome: ports.Outcome) -> list[str]:
    if outcome.refusals:
        return ["Nothing was ported.", *map(str, outcome.refusals.values())]
    if outcome.verification and outcome.verification.problems:
        return ["The port is not verified, and nothing was changed.", *outcome.verification.problems]
    return []
