"""`--verify` for Fortran. Without a GPU, a port that GCC builds runs on a stand-in that has memory of its own."""

import os
from pathlib import Path

from offlens.common.progress import Progress
from offlens.rewrite.builds.fortran import FortranPlanner
from offlens.rewrite.builds.written import PortBuild
from offlens.rewrite.fortran.port import FortranPort
from offlens.rewrite.verify import scratch, separate_memory
from offlens.rewrite.verify.outputs import differences
from offlens.rewrite.verify.runs import Run, Runner
from offlens.rewrite.verify.separate_memory import Tally
from offlens.rewrite.verify.verification import (
    MOST_SET_ASIDE,
    Check,
    Traffic,
    Verification,
    excess_over,
    running,
    tolerance_of,
)

_NOT_COUNTED = "offlens counts them only for GCC 12 or earlier, on a machine without a GPU"


def verify_fortran(
    port: FortranPort, planner: FortranPlanner, build: PortBuild, check: Check, cache: Path, progress: Progress
) -> Verification:
    tolerance = tolerance_of(check, 8)
    with running(check, cache, progress) as (runner, folder):
        progress.step(f"verify: building the port in a scratch copy, with `{build.command}`")
        changes, sources = (*port.changes, *build.changes), planner.original.program.sources
        executable = scratch.build_in(folder / "port", build, changes, sources)
        progress.step("verify: running the original")
        expected = runner.original({})
        progress.step("verify: running the port")
        found, tally = _run(runner, executable, folder / "device", port)
        problems, findings = differences(runner, expected, found, tolerance, progress)
    traffic = Traffic(why_not_counted=_NOT_COUNTED)
    if tally:
        traffic = Traffic(tally.launches, tally.to_device_bytes, tally.from_device_bytes)
    return Verification(
        device=separate_memory.NAME if tally else None,
        is_gpu=False,
        tolerance=tolerance.of_text,
        loops=(),
        problems=(*problems, *excess_over(check.promise, traffic)),
        set_aside=tuple(findings.set_aside[:MOST_SET_ASIDE]),
        traffic=traffic,
        is_promised_input=check.promise is not None,
    )


def _run(runner: Runner, executable: Path, folder: Path, port: FortranPort) -> tuple[Run, Tally | None]:
    if port.shares_memory or separate_memory.has_gpu():
        return runner.port(executable, {}), None
    variables = separate_memory.variables(folder, {**os.environ, **runner.build.request.environment})
    return runner.port(executable, variables), separate_memory.tally(folder)
