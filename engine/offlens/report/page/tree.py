"""The top-down tree, with a link from each node to its region."""

from dataclasses import dataclass

from offlens.measured.profile import Survey
from offlens.model.projection import Projection
from offlens.plan.tree import total_times
from offlens.report.measurements import call_site_text


@dataclass(frozen=True)
class Node:
    """Its times and its share are named as in the table of regions."""

    parent: int
    link: str  # empty for code without figures
    total_s: float
    self_s: float
    share: float | None
    suffix: str  # the line of Python that called native code


def nodes_of(survey: Survey, projection: Projection) -> list[Node]:
    functions = {(result.file or "", result.name): number for number, result in enumerate(projection.functions)}
    loops, whole_s = {result.loop.id for result in projection.loops}, projection.program.measured_time_s
    nodes = []
    for node, (total_s, _) in zip(survey.tree, total_times(survey), strict=True):
        link = ""
        if node.loop in loops:
            link = f"loop:{node.loop}"
        elif node.function and (node.function.file, node.function.function) in functions:
            link = f"function:{functions[node.function.file, node.function.function]}"
        suffix = call_site_text(node.function) if node.function else ""
        nodes.append(Node(node.parent, link, total_s, node.self_s, total_s / whole_s if whole_s else None, suffix))
    return nodes
