"""The survey: where the user's own binary spends its time, by source loop and function."""

import os
from collections.abc import Iterator
from dataclasses import replace

from offlens.build import runtime
from offlens.collect.host import this_host
from offlens.collect.samples import Samples, Stack, read_samples
from offlens.collect.subject import Subject
from offlens.collect.symbols import symbolise
from offlens.errors import OfflensError
from offlens.places import Place
from offlens.profile import NO_LOOP, NO_PARENT, Survey, TimeNode

DEFAULT_INTERVAL_S = 0.0005
Step = int | Place  # a loop's id, or a function


def survey(subject: Subject, interval_s: float) -> Survey:
    sampler, request = runtime.library("sampler"), subject.build.request
    if {" ", ":"} & set(str(sampler)):
        raise OfflensError(
            f"The loader cannot preload {sampler}, whose path has a space or a colon. "
            "Set XDG_CACHE_HOME to a folder without one."
        )
    variables = {"LD_PRELOAD": str(sampler), "OFFLENS_INTERVAL_NS": str(round(interval_s * 1e9))}
    if (preloaded := {**os.environ, **request.environment}.get("LD_PRELOAD")) is not None:
        variables |= {"LD_PRELOAD": f"{sampler}:{preloaded}", "OFFLENS_PRELOAD": preloaded}
    # AddressSanitizer refuses to start unless it is the first library.
    first = [path for path in subject.build.other_libraries if os.path.basename(path).startswith("libasan")]
    variables["LD_PRELOAD"] = ":".join([*first, variables["LD_PRELOAD"]])
    subject.progress.step(f"survey: sampling {request.command[0]}")
    with subject.capture_file() as capture:
        run = subject.launcher.run(
            subject.build.images[0].path, variables | {"OFFLENS_CAPTURE": str(capture)}, "survey"
        )
        samples = read_samples(capture)
    host = this_host()
    return Survey(run, interval_s, samples.threads, host.cpus, _top_down(subject, samples), host)


def _top_down(subject: Subject, samples: Samples) -> tuple[TimeNode, ...]:
    paths = _Paths(subject, samples)
    nodes: list[TimeNode] = []
    index: dict[tuple[int, Step], int] = {}
    for stack in samples.stacks:
        at = NO_PARENT
        for step in paths.of(stack):
            if (at, step) not in index:
                index[at, step] = len(nodes)
                loop, function = (step, None) if isinstance(step, int) else (NO_LOOP, step)
                nodes.append(TimeNode(at, loop, function, 0.0, 0))
            at = index[at, step]
        node = nodes[at]
        nodes[at] = replace(node, self_s=node.self_s + stack.time_s, samples=node.samples + stack.samples)
    return tuple(nodes)


class _Paths:
    def __init__(self, subject: Subject, samples: Samples) -> None:
        self._subject = subject
        self._frames: dict[tuple[str, int], tuple[Place, ...]] = {}
        for image in subject.build.images:
            addresses = {address for stack in samples.stacks for path, address in stack.frames if path == image.path}
            for address, frames in symbolise(image.path, addresses, subject.cache).items():
                moved = (replace(frame, file=subject.build.relocation.apply(frame.file)) for frame in frames)
                self._frames[image.path, address] = tuple(moved)

    def of(self, stack: Stack) -> list[Step]:
        """Functions and loops from `main` inwards. A recursive call folds onto the first."""
        frames: list[Place] = []
        for path, address in stack.frames:
            frames += self._frames.get((path, address)) or [Place("", 0, 0, os.path.basename(path) or "unknown")]
        steps: list[Step] = list(dict.fromkeys(self._steps(frames)))
        if not steps or not frames[-1].file and not self._is_library_loop(steps[-1]):
            steps.append(frames[-1] if not frames[-1].file else Place("", 0, 0, "system headers"))
        return steps

    def _is_library_loop(self, step: Step) -> bool:
        return isinstance(step, int) and self._subject.program.loops[step - 1].library

    def _steps(self, frames: list[Place]) -> Iterator[Step]:
        own, catalogue = self._subject.program.sources, self._subject.catalogue
        for frame, callee in zip(frames, [*frames[1:], None], strict=True):
            if frame.file in own:
                yield replace(frame, line=0, column=0)
                around = catalogue.around(frame)
                yield from (
                    loop.id for loop in around if loop.function == frame.function or "lambda" not in frame.function
                )
                if callee and callee.file and callee.file not in own and (call := catalogue.call_at(frame)):
                    yield call.id
