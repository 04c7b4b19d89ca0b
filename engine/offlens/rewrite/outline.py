"""The least that can be said of a loop for which no kernel could be planned."""

from offlens.kernel.c.pragmas import pragma_start
from offlens.kernel.c.sources import Site
from offlens.kernel.refusal import Refusal
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import braced
from offlens.rewrite.printing.excerpts import Excerpts


def gap(reason: str) -> str:
    return '#error "Gap: {}"'.format(reason.replace('"', "'").replace("\\", "/"))


def insert(site: Site, refusal: Refusal, edits: Edits) -> None:
    """Ahead of the loop, which stays."""
    node = site.statement
    named = (part.target for part in node.walk() if part.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and part.target)
    arrays = dict.fromkeys(
        variable.name
        for variable in named
        if variable and not node.holds(variable) and variable.type.sort in ("pointer", "array", "container")
    )
    head = " ".join(node.unit.text(node.file, node.start, node.loop_body.start).split())
    body = [f"// One iteration of: {head}", *Excerpts().inside(node.loop_body)]
    reasons = [refusal.reason]
    if not site.cxx:
        reasons.append("SYCL is C++. Move this to a C++ file, behind an extern C function.")
    lines = [
        *map(gap, reasons),
        *(gap(f"Copy {name} to memory from sycl::malloc_device, and back if the loop writes it.") for name in arrays),
        gap("Include <sycl/sycl.hpp>, use one queue for the program, give the range, and delete the loop below."),
        *braced(
            "QUEUE.parallel_for(sycl::range<1>(NUMBER_OF_ITERATIONS), [=](sycl::id<1> iteration)", body, ").wait();"
        ),
    ]
    at = pragma_start(node)
    if edits.starts_line(node):
        edits.before(node, lines, at)
    else:
        edits.splice(
            node.file, node.start, node.start, "\n" + "".join(f"{line}\n" for line in lines).replace("\x01", "  ")
        )
