"""Finds a loop again after the sources have been edited."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from offlens.common.files import digest_of
from offlens.common.settings import Mark, Verdict
from offlens.measured.profile import Loop


def _grouped(loops: Iterable[Loop], key: Callable[[Loop], Hashable]) -> dict[Hashable, list[Loop]]:
    groups = defaultdict(list)
    for loop in loops:
        groups[key(loop)].append(loop)
    return groups


def _by_function(loop: Loop) -> Hashable:
    return loop.file, loop.function, loop.library


def _by_code(loop: Loop) -> Hashable:
    return loop.file, loop.function, loop.fingerprint


def successors(before: Sequence[Loop], after: Sequence[Loop]) -> dict[int, Loop]:
    """What became of each earlier loop, by its id. Where that is in doubt, the loop is left out.

    Loops with the same code are paired first. The rest of a function's are paired in order, if as many are left.
    """
    found: dict[int, Loop] = {}
    for key in (_by_code, _by_function):
        taken = set(found.values())
        now = _grouped((loop for loop in after if loop not in taken), key)
        for identity, old in _grouped((loop for loop in before if loop.id not in found), key).items():
            if len(old) == len(now[identity]):
                found |= {was.id: loop for was, loop in zip(old, now[identity], strict=True)}
    return found


def _codes(loops: Iterable[Loop]) -> dict[Loop, str]:
    """Returns a name for each loop that lasts while its code and its callees' do. A library's loop has its line."""
    return {
        loop: digest_of(loop.function, loop.fingerprint or loop.line, at, len(alike))[:12]
        for alike in _grouped(loops, _by_code).values()
        for at, loop in enumerate(alike)
    }


def mark_for(loop: Loop, verdict: Verdict, loops: Iterable[Loop], root: Path) -> Mark:
    return Mark(f"{os.path.relpath(loop.file, root.resolve())}:{loop.line}", verdict, _codes(loops)[loop])


def marked_loop(mark: Mark, loops: Iterable[Loop], root: Path) -> Loop | None:
    """Returns the loop that a mark is on. One with a `code` has no loop once that is edited."""
    name, _, line = mark.loop.rpartition(":")
    file = os.path.realpath(root / name)
    codes = _codes(loop for loop in loops if loop.file == file)
    if mark.code:
        return next((loop for loop, code in codes.items() if code == mark.code), None)
    return min((loop for loop in codes if loop.line == int(line)), key=lambda loop: loop.id, default=None)


def lapsed(mark: Mark) -> str:
    cause = "its code has changed" if mark.code else "no loop starts there"
    return f"The mark on {mark.loop} is ignored, since {cause}. Mark the loop again, or delete the mark."
