"""Makes each OpenMP loop of the twin an ordinary loop, which one thread of its team runs whole.

A kernel would cover the whole loop, so spans, strides and dependences are wanted for that, and not for each thread's
share. The directive and its clauses move to a loop of one iteration around the user's. No line or column changes.
"""

import re

from offlens.ir.preparation.constructs import WRAPPER

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+omp\b((?:.*\\\r?\n)*[^\r\n]*)", re.MULTILINE)
_NAME = re.compile(r"(?:\s*\b(?:parallel|for|simd|target|teams|distribute|taskloop|master|masked|loop)\b)*")
_CLAUSE = re.compile(r"(\w+)\s*(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))?")
_SHARES_LOOP = {"for", "distribute", "taskloop", "loop"}
_DROPPED = {"collapse", "schedule", "dist_schedule", "order", "aligned", "safelen", "simdlen", "nontemporal"}
_DROPPED |= {"grainsize", "num_tasks"}
_ON_DEVICE = {"target", "teams", "distribute"}
_FOR_DEVICE = {"map", "device", "num_teams", "thread_limit", "is_device_ptr", "has_device_addr", "defaultmap", "if"}
_FOR_DEVICE |= {"nowait", "depend", "bind"}
_NEEDS_ITERATIONS = re.compile(r"\b(ordered|linear|inscan|conditional)\b")
_BLANK = r"(?:\s|//.*|/\*(?s:.*?)\*/|#.*|\{)*"
_HEAD = re.compile(rf"{_BLANK}for\s*\(\s*(?:(\w+)\s*=)?(?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


def with_whole_loops(text: str) -> str:
    return _DIRECTIVE.sub(lambda found: _changed(found) or found[0], text)


def _changed(found: re.Match[str]) -> str | None:
    """Returns what replaces a `#pragma omp` line, or None if it must stay as it is."""
    words, *comment = re.split(r"(?=//|/\*)", re.sub(r"\\\r?\n|/\*(?s:.*?)\*/", " ", found[1]), maxsplit=1)
    name = _NAME.match(words)
    assert name
    kinds, rest = name[0].split(), "".join(comment) + "\n" * found[0].count("\n")
    if "*/" in words or _NEEDS_ITERATIONS.search(words):
        return None
    if kinds == ["simd"]:
        return f" {rest}"
    if _SHARES_LOOP.isdisjoint(kinds):
        return None
    clauses = _CLAUSE.findall(words[name.end() :])
    if not _ON_DEVICE.isdisjoint(kinds):  # the twin has no device
        kinds, clauses = ["parallel", "for"], [(key, value) for key, value in clauses if key not in _FOR_DEVICE]
    collapsed = (value[1:-1] for key, value in clauses if key == "collapse")
    depth = next((int(number) for number in collapsed if number.strip().isdecimal()), 1)
    private = {word for key, value in clauses if key.endswith("private") for word in re.findall(r"\w+", value)}
    kept = [key + value for key, value in clauses if key not in _DROPPED]
    kept += [f"private({counter})" for counter in _counters(found.string, found.end(), depth) if counter not in private]
    directive = " ".join(["omp", *(kind for kind in kinds if kind != "simd"), *kept])
    quoted, once = directive.replace("\\", "\\\\").replace('"', '\\"'), f"{WRAPPER}{depth}_"
    return f'_Pragma("{quoted}") for (int {once} = 0; {once} < 1; ++{once}) {rest}'


def _counters(text: str, start: int, depth: int) -> list[str]:
    """Returns the counters of the `depth` loops from `start` on that are declared outside them, and so made private."""
    head = _HEAD.match(text, start) if depth else None
    return [*filter(None, [head[1]]), *_counters(text, head.end(), depth - 1)] if head else []
