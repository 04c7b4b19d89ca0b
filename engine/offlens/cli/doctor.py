"""`--doctor`: what this machine and the program lack, and how to mend it. It does not run the program."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from offlens.build import fortran, runtime, toolchain
from offlens.build.program import Request
from offlens.cli.doctor_ports import port_findings
from offlens.cli.invocation import Invocation
from offlens.cli.output import write
from offlens.collect.launch import WITHOUT_ISOLATION
from offlens.collect.subject import prepare
from offlens.collect.survey import sample
from offlens.collect.tripcounts import count
from offlens.common.errors import OfflensError
from offlens.common.progress import Progress
from offlens.isolation.seccomp import why_unavailable
from offlens.report.layout import paragraph

_PROBE = "int main(void) { static volatile int a[9]; for (int i = 0; i < 9; ++i) a[i] = i; return 0; }\n"


class State(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "FAULT"


@dataclass(frozen=True)
class Finding:
    state: State
    text: str


def examine(invocation: Invocation) -> None:
    isolation = _isolation(invocation)
    machine = _tried(lambda: _machine(isolates=isolation.state is State.OK))
    ports = _tried(lambda: _ports(invocation))
    findings = [*machine, isolation, *_optional(), *ports, *_tried(lambda: _program(invocation))]
    write(
        invocation, [line for finding in findings for line in paragraph(f"{finding.state:<7}{finding.text}", hanging=7)]
    )
    if any(finding.state is State.FAULT for finding in findings):
        raise OfflensError("The program cannot be analysed until the faults above are mended.")


def _tried(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except (OfflensError, OSError) as error:
        yield Finding(State.FAULT, str(error))


def _isolation(invocation: Invocation) -> Finding:
    reason = why_unavailable()
    if not invocation.workspace.isolates(invocation.run):
        return Finding(State.NOTE, "Isolation is turned off, so every run works on your real files.")
    if reason:
        return Finding(State.FAULT, f"Runs cannot be isolated: {reason}. {WITHOUT_ISOLATION}")
    return Finding(State.OK, "Runs can be isolated, so your files see only one of them.")


def _machine(isolates: bool) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text(_PROBE)
        (cache := Path(folder, "cache")).mkdir()
        request = Request(("probe.c",), folder, isolates=isolates, project=Path(folder))
        subject = prepare(request, cache, Progress())
        sample(subject)
        runtime.library("shadow")
        if [instance.iterations for instance in count(subject).instances] != [9]:
            raise OfflensError("A small test program was miscounted. Install offlens again.")
    yield Finding(State.OK, f"A small program was built with {toolchain.driver(False)[0]}, sampled and counted.")


def _optional() -> Iterator[Finding]:
    command = fortran.front_end().command
    yield (
        Finding(State.OK, f"Fortran is counted with {command[0]}.") if command else Finding(State.NOTE, fortran.MISSING)
    )


def _ports(invocation: Invocation) -> Iterator[Finding]:
    for has_device, text in port_findings(invocation.workspace.device(invocation.modeling.device)):
        yield Finding(State.OK if has_device else State.NOTE, text)


def _program(invocation: Invocation) -> Iterator[Finding]:
    workspace = invocation.workspace
    if not invocation.arguments.program and not workspace.settings.program:
        yield Finding(State.NOTE, "To have a program examined too, name it after `--`.")
        return
    with workspace.project.locked(workspace.progress):
        subject = prepare(workspace.program(invocation.run), workspace.project.cache, workspace.progress)
    name, units = subject.build.request.command[0], len(subject.sources.counted)
    if not subject.build.images:
        yield Finding(State.NOTE, f"{name} starts other code, which only a survey can find.")
    else:
        yield Finding(
            State.OK if units else State.FAULT,
            f"{units} of the {len(subject.build.units)} files of {name} can be counted.",
        )
    yield from (Finding(State.NOTE, caution.text) for caution in subject.program.cautions)
