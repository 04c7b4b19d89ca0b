"""Turns `--select` and its kin into loop ids."""

import operator
import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from offlens.common.errors import InputError
from offlens.measured.profile import Profile
from offlens.plan.tree import LoopTree, total_times

_CRITERION = re.compile(r"(total-time|loop-height)(>=|<=|>|<|=)(\d+\.?\d*)%?")
_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_RECURSIVE = re.compile("(r:|recursive:)+")
_LONGEST = 4096  # characters of one name, as of a path
_FORMS = "Name loops by id, file:line, r:ID, total-time>PERCENT, loop-height=N or markup=gpu_generic."


class Selector:
    """Named loops add up. Criteria must all hold, and add the loops for which they do."""

    def __init__(self, profile: Profile, candidates: Callable[[], Iterable[int]]) -> None:
        self._profile, self._candidates = profile, candidates

    def select(self, option: str, texts: Iterable[str]) -> tuple[int, ...]:
        """Returns the ids of the loops, in the order named. An empty text stands for all loops."""
        chosen: list[int] = []
        for text in texts:
            matching: set[int] | None = None if text.strip() else {loop.id for loop in self._profile.program.loops}
            for word in filter(None, map(str.strip, re.split("[,;]", text))):
                if (found := self._matching(word)) is None:
                    chosen += self._named(option, word)
                else:
                    matching = found if matching is None else matching & found
            chosen += sorted(matching or ())
        return tuple(dict.fromkeys(chosen))

    def _matching(self, word: str) -> set[int] | None:
        if word == "markup=gpu_generic":
            return set(self._candidates())
        found = _CRITERION.fullmatch(word)
        if not found:
            return None
        values = self._shares if found[1] == "total-time" else self._heights
        return {loop for loop, value in values.items() if _RELATIONS[found[2]](value, float(found[3]))}

    def _named(self, option: str, word: str) -> list[int]:
        loops = self._profile.program.loops
        if len(word) > _LONGEST or "\0" in word:
            raise InputError(f"{option}: {word[:40]!r} starts a name that no loop can have. {_FORMS}")
        if prefix := _RECURSIVE.match(word):
            seen = set(found := self._named(option, word[prefix.end() :]))
            for loop in found:
                found += sorted(new := self._inner.get(loop, set()) - seen)
                seen |= new
            return found
        if word.isdecimal():
            if not 1 <= int(word) <= len(loops):
                raise InputError(f"{option}: there is no loop {word}. `offlens --report=survey` lists the ids.")
            return [int(word)]
        file, _, line = word.rpartition(":")
        if not file or not line.isdecimal():
            raise InputError(f"{option}: {word} is not a loop. {_FORMS}")
        in_file = [loop for loop in loops if loop.file.endswith(f"/{file}") or loop.file == os.path.realpath(file)]
        here = [loop for loop in in_file if loop.line == int(line)]
        if not here:
            closest = min(in_file, key=lambda loop: abs(loop.line - int(line)), default=None)
            hint = f"The nearest is at {closest.position}." if closest else "The program has no loop in that file."
            raise InputError(f"{option}: no loop starts at {word}. {hint}")
        if len({loop.file for loop in here}) > 1:
            raise InputError(f"{option}: {file} may be {here[0].file} or {here[-1].file}. Write more of its path.")
        return [here[0].id]

    @cached_property
    def _shares(self) -> dict[int, float]:
        survey, shares = self._profile.survey, dict.fromkeys(self._inner, 0.0)
        if survey and (total_s := sum(node.self_s for node in survey.tree)):
            for node, (time_s, _) in zip(survey.tree, total_times(survey), strict=True):
                if node.loop in shares:
                    shares[node.loop] += 100 * time_s / total_s
        return shares

    @cached_property
    def _nest(self) -> list[tuple[int, int]]:
        """Each loop in each context, with the index of the one around it or -1. From the counts, or else the survey."""
        counted = [(instance.loop, instance.parent) for instance in LoopTree(self._profile).instances]
        sampled = [(node.loop, node.parent) for node in self._profile.survey.tree] if self._profile.survey else []
        nest: list[tuple[int, int]] = []
        nearest = {-1: -1}
        for at, (loop, parent) in enumerate(counted or sampled):
            nearest[at] = len(nest) if loop else nearest[parent]
            if loop:
                nest.append((loop, nearest[parent]))
        return nest

    @cached_property
    def _inner(self) -> dict[int, set[int]]:
        """The loops that ran directly inside each loop that ran."""
        inner: dict[int, set[int]] = {loop: set() for loop, _ in self._nest}
        for loop, outer in self._nest:
            if outer >= 0:
                inner[self._nest[outer][0]].add(loop)
        return inner

    @cached_property
    def _heights(self) -> dict[int, float]:
        """The most loops that ran one within the other inside each. One that recursion enters again counts once."""
        heights, by_place = dict.fromkeys(self._inner, 0.0), [0] * len(self._nest)
        for at, (loop, outer) in reversed(list(enumerate(self._nest))):
            heights[loop] = max(heights[loop], by_place[at])
            if outer >= 0:
                by_place[outer] = max(by_place[outer], by_place[at] + (loop != self._nest[outer][0]))
        return heights
