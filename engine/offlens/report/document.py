"""The JSON report. Its keys are a promise: add to them, never rename them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec

from offlens.findings import Dependence
from offlens.model.projection import LoopCounts, LoopResult, Projection
from offlens.plan.tree import total_times
from offlens.profile import NO_PARENT, Survey

FORMAT = 1


def encode(document: Mapping[str, object]) -> str:
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, **document})).decode() + "\n"


def json_report(projection: Projection, survey: Survey | None) -> str:
    # Of the loops of one macro, which share a position, the outermost comes last.
    loops = sorted(
        projection.loops, key=lambda each: (each.loop.file, each.loop.line, each.loop.column, -each.loop.ordinal)
    )
    return encode(
        {
            "device": projection.device,
            "program": projection.program,
            "loops": [_loop(result) for result in loops],
            "functions": projection.functions,
            "kernels": None,
            "reuse_groups": projection.reuse_groups,
            "top_down": _top_down(survey) if survey else None,
            "cautions": projection.cautions,
            "warnings": projection.warnings,
        }
    )


def _dependence(dependence: Dependence) -> dict[str, object]:
    return {
        "kind": dependence.kind,
        "variable": dependence.variable,
        "source_file": dependence.source.file,
        "source_line": dependence.source.line,
        "sink_file": dependence.sink.file,
        "sink_line": dependence.sink.line,
        "distance": dependence.distance,
    }


def _loop(result: LoopResult) -> dict[str, object]:
    loop, counted = result.loop, result.counts is not None
    return {
        **{key: getattr(loop, key) for key in ("id", "file", "line", "column", "end_line", "function")},
        "total_time_s": result.total_time_s,
        "self_time_s": result.self_time_s,
        "samples": result.samples,
        **{field.name: getattr(result.counts, field.name, None) for field in fields(LoopCounts)},
        "dependency_type": result.dependency_type,
        "dependency_basis": result.dependency_basis,
        "dependency_notes": result.dependency_notes,
        "checked_calls": result.checked_calls,
        "dependencies": [_dependence(each) for each in result.dependencies]
        if counted or result.dependency_type
        else None,
        "reductions": result.reductions if counted or result.dependency_type else None,
        "private": result.private,
        "offloaded": result.offloaded,
        "why_not_offloaded": result.why_not_offloaded,
        "inside": result.inside,
        "estimate": result.estimate,
        "recommendations": result.recommendations,
        "cautions": result.cautions,
    }


def _top_down(survey: Survey) -> list[dict[str, Any]]:
    roots: list[dict[str, Any]] = []
    nodes: list[dict[str, Any]] = []
    for node, (total_s, samples) in zip(survey.tree, total_times(survey), strict=True):
        name = (
            {"function": node.function.function, "file": node.function.file or None}
            if node.function
            else {"loop": node.loop}
        )
        nodes.append({**name, "total_time_s": total_s, "self_time_s": node.self_s, "samples": samples, "children": []})
        (roots if node.parent == NO_PARENT else nodes[node.parent]["children"]).append(nodes[-1])
    return roots
