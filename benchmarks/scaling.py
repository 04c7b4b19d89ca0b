"""Prints how a first analysis grows when a program has ten times the loops, contexts, objects or run length.

    python benchmarks/scaling.py

Each program is analysed at medium accuracy in a new project directory, and then reported as JSON.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from overhead import OFFLENS, Cost, measure

START = "#include <stdio.h>\n#include <stdlib.h>\n#define APART __attribute__((noinline))\n"
SWEEP = "APART void sweep(double *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i] / 3 + i; }\n"


def with_loops(count: int) -> str:
    command = [sys.executable, str(Path(__file__).with_name("many_loops.py")), str(count)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def with_contexts(count: int) -> str:
    """One loop, reached through three levels of calls."""
    calls = {"inner": "sweep(a, 50000);\n" * 10, "middle": "inner();\n" * 10, "main": "middle();\n" * (count // 100)}
    functions = (f"APART int {name}(void) {{\n{body}return a[1] < 0;\n}}\n" for name, body in calls.items())
    return f"{START}double a[50000];\n{SWEEP}{''.join(functions)}"


def with_objects(count: int) -> str:
    """Heap blocks that stay apart, since another site's lie between them."""
    return f"""{START}{SWEEP}double *a[{count}], *b[{count}];
        int main(void) {{
          for (int i = 0; i < {count}; i++) a[i] = calloc(100, 8),
            b[i] = calloc(100, 8);
          for (int step = 0; step < 20; step++)
            for (int i = 0; i < {count}; i++) sweep(a[i], 100), sweep(b[i], 100);
        }}"""


def with_steps(count: int) -> str:
    return f"""{START}{SWEEP}double a[100000], b[100000];
        int main(void) {{
          for (int step = 0; step < {count}; step++) sweep(a, 100000), sweep(b, 100000);
        }}"""


USUAL: dict[str, tuple[Callable[[int], str], int]] = {
    "Loops": (with_loops, 200),
    "Contexts": (with_contexts, 1000),
    "Objects": (with_objects, 10_000),
    "Time steps": (with_steps, 10_000),
}


def analyse(text: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "app.c")).write_text(text)
        options = ["--quiet", f"--project-dir={folder}", "--format=json"]
        return measure([OFFLENS, "--collect=offload", *options, "--", str(source)], watches_memory=True)


def main() -> None:
    print("| Ten times the | From | Seconds | Growth | Peak MB | Growth |\n|---|---|---|---|---|---|")
    for name, (program, count) in USUAL.items():
        small, large = analyse(program(count)), analyse(program(10 * count))
        times = f"{small.time_s:.1f}, {large.time_s:.1f} | {large.time_s / small.time_s:.1f}×"
        peaks = f"{small.peak_bytes / 1e6:.0f}, {large.peak_bytes / 1e6:.0f}"
        print(f"| {name} | {count:,} | {times} | {peaks} | {large.peak_bytes / small.peak_bytes:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
