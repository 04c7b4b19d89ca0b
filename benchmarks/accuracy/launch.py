"""Launches one of `applications.cl` twice: python launch.py NAME SIZE..."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

ARRAYS = {"energy": 9, "vol3d": 4, "nodal_accumulation_3d": 2, "matvec_3d_stencil": 16}
GROUP, REPEATS = 256, 2


def main(name: str, size: int, count: int = 0) -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, side = cl.CommandQueue(context), size + 4
    if name == "energy":
        nodes, count, zones = size, size, np.zeros(1, np.int64)
    else:
        inner = np.arange(2, size + 2)
        zones = (inner + side * (inner[:, None] + side * inner[:, None, None])).ravel()
        nodes, count = side**3 + 2 * side**2, count or size**3
    nodes += -nodes % 32
    arrays = cl.Buffer(context, cl.mem_flags.READ_WRITE, 8 * nodes * ARRAYS[name])
    cl.enqueue_fill_buffer(queue, arrays, np.float64(0), 0, arrays.size)
    listed = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zones)
    program = cl.Program(context, Path(__file__).with_name("applications.cl").read_text()).build()
    kernels = [kernel for kernel in program.all_kernels() if kernel.function_name.startswith(name)]
    for kernel in kernels * REPEATS:
        kernel(queue, (count + -count % GROUP,), (GROUP,), arrays, np.int64(nodes), listed, *np.int64([side, count]))
    queue.finish()


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
