"""Parallel constructs in the front end's IR: OpenMP's loops, oneTBB's ranges and the standard's execution policies."""

import re

from offlens.ir.flow import Flow, NaturalLoop
from offlens.ir.library import plain_name
from offlens.ir.shape import Construct
from offlens.ir.text.syntax import Block, Function, Instruction, Module

WRAPPER = "offlens_once_"  # then how many loops are collapsed: see `build/directives.py`
_WRAPPED = re.compile(rf"%{WRAPPER}(\d+)_")
_ELEMENTWISE = "for_each(_n)?|transform(_reduce)?|reduce|fill(_n)?|copy(_n)?|count(_if)?|generate(_n)?|replace(_if)?"
_PARALLEL_CALL = re.compile(
    rf"_ZSt\d+({_ELEMENTWISE})I.*parallel_(unsequenced_)?policy|_ZN3tbb6detail2d\d\d+parallel_for(_each)?I"
)
_TBB_SCHEDULER = re.compile(r"/tbb/(?!parallel_for(_each)?\.h$)")


def _wrapped_depth(loop: NaturalLoop, flow: Flow) -> int:
    own = (block for block in loop.blocks if flow.loop_of[block] is loop and block.name.startswith("%omp.inner.for"))
    stored = (
        instruction.values[1] for block in own for instruction in block.instructions if instruction.opcode == "store"
    )
    return next((int(found[1]) for name in stored if (found := _WRAPPED.match(name))), 0)


def is_scaffolding(loop: NaturalLoop, flow: Flow) -> bool:
    return loop.header.name.startswith("%omp.dispatch") or bool(_wrapped_depth(loop, flow))


def is_scheduler(file: str) -> bool:
    return bool(_TBB_SCHEDULER.search(file))


def construct_of(loop: NaturalLoop, flow: Flow, function: Function) -> Construct:
    """Returns the parallel construct that shares a loop of the user's among threads, or nothing."""
    *around, _ = loop.enclosing()
    wrapped = (_wrapped_depth(outer, flow) >= distance for distance, outer in enumerate(reversed(around), 1))
    if loop.header.name.startswith("%omp.inner.for") or any(wrapped):
        return "openmp"
    return "library" if not around and re.search(r"3tbb6detail2d\d+blocked_range", function.name) else ""


def is_parallel_call(callee: str) -> bool:
    return bool(_PARALLEL_CALL.match(plain_name(callee)))


def keep_ranges_whole(module: Module) -> None:
    """Has oneTBB hand a body its whole range, unless `simple_partitioner` promises the body smaller ones."""
    if not any("18simple_partitioner" in function.name for function in module.functions):
        for function in module.functions:
            if re.match(r"_ZNK3tbb6detail2d\d+blocked_rangeI.*12is_divisibleEv$", plain_name(function.name)):
                block = Block("%entry")
                block.instructions, function.blocks = [Instruction("ret i1 false", block)], [block]
