"""The programs in `ports/`, analysed, ported and built. A loop marked `// port` must be ported."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from offlens.rewrite.support import NO_GPU
from workspace import Workspace

HERE = Path(__file__).parent
PROGRAMS = {  # sources, and the inputs: the first is analysed
    "ranges": (["ranges.cpp"], ["24", "0", "1", "2", "37"]),
    "objects": (["objects.cpp", "elsewhere.cpp"], ["24", "0", "1", "37"]),
    "indirect": (["indirect.cpp"], ["24 0", "0 0", "1 1", "37 0", "30 1"]),
    "plain": (["plain.c"], ["24", "0", "1", "37"]),
    "flags": (["flags.cpp"], ["24", "0", "1", "3", "37"]),
    "steps": (["steps.cpp", "smooth.cpp"], ["30000", "0", "37"]),
    "algorithms": (["algorithms.cpp"], ["24 -1", "0 -1", "1 0", "37 0", "37 20", "37 36"]),
}
SPECIAL_PROGRAMS = {  # each has a test of its own
    "rows": (["rows.cpp"], ["24 0", "0 0", "1 0", "37 0", "9 1"]),
    "in_place": (["in_place.cpp"], ["24 0", "0 0", "9 1"]),
    "blocks": (["blocks.cpp"], ["24", "0", "1", "37"]),
    "staged": (["staged.cpp"], ["24 8", "0 8", "5 1", "37 16", "9 11", "9 64"]),
}
SEPARATE_MEMORY = [f"-I{HERE / 'separate_memory'}", "-DSYCL_LANGUAGE_VERSION", "-fsanitize=address", "-O1", "-g"]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-implicit-fallthrough", "-Wno-maybe-uninitialized"]
needs_dpcpp = pytest.mark.skipif(platform.machine() != "x86_64", reason="DPC++ exists for x86-64 only")
needs_hipcc = pytest.mark.skipif(platform.machine() != "x86_64", reason="hipcc is unpacked on x86-64 only")


class Tallies(NamedTuple):
    launches: int
    to_device_bytes: int
    from_device_bytes: int
    allocations: int

    @staticmethod
    def counted(folder):
        """In the last run."""
        return Tallies(*map(int, (folder / "device.log").read_text().split()))

    @staticmethod
    def stated(estimates):
        return Tallies(
            sum(estimate["plan"]["launches"] for estimate in estimates),
            sum(estimate["to_device_bytes"] for estimate in estimates),
            sum(estimate["from_device_bytes"] for estimate in estimates),
            sum(estimate["plan"]["allocations"] for estimate in estimates),
        )


def counting_maps(folder):
    """Returns what to link an OpenMP port with, so that it counts its maps."""
    subprocess.run(["gcc", "-c", HERE / "count_maps.c", "-o", folder / "count_maps.o"], check=True)
    return [str(folder / "count_maps.o"), "-Wl,--wrap=GOMP_target_ext"]


class Program(Workspace):
    def __init__(self, folder, name):
        super().__init__(folder)
        self.sources, self.inputs = (PROGRAMS | SPECIAL_PROGRAMS)[name]
        shutil.copytree(HERE / "ports", self.folder, dirs_exist_ok=True)
        self.standard = "-std=c11" if name == "plain" else "-std=c++20"
        self.build(*self.sources, flags=("-O2", "-g", self.standard))
        self.offlens("--collect=offload", "--config=a100", "--", "./app", *self.inputs[0].split())

    def marked(self, back_end):
        lines = ((name, *line) for name in self.sources for line in enumerate(self.read(name).split("\n"), 1))
        return [f"{name}:{at}" for name, at, line in lines if re.search(f"// port(?!: but not to .*{back_end})", line)]

    def read(self, name):
        return (self.folder / name).read_text()

    def port(self, back_end, *options):
        """Returns the files to compile. `stated` is then what the kernels say that they do."""
        select = f"--select={','.join(self.marked(back_end))}"
        done = self.offlens(f"--rewrite={back_end}", select, "--in-place", "--format=json", *options)
        self.stated = Tallies.stated([entry["estimate"] for entry in json.loads(done.stdout)["estimates"]])
        return [*self.sources, *(path.name for path in self.folder.glob(f"*_{back_end}.c*"))]

    def compile(self, files, compiler, flags, c_compiler=None, link=()):
        for name in files:
            is_c = name.endswith(".c")
            command = (
                [*(c_compiler or [compiler, *flags]), "-x", "c", "-std=c11"]
                if is_c
                else [compiler, *flags, "-std=c++20"]
            )
            self.call(*command, "-c", name, "-o", f"{name}.o")
        self.call(compiler, *(link or flags), *(f"{name}.o" for name in files), "-o", "ported")

    def call(self, *command, status=0):
        environment = os.environ | {
            "DEVICE_LOG": "device.log",
            "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0",
        }
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert status is None or done.returncode == status, done.stderr[:4000]
        return done

    def output(self, executable, arguments):
        done = self.call(f"./{executable}", *arguments.split())
        return done.stdout + done.stderr.replace(NO_GPU, "")

    def check_outputs(self):
        for arguments in reversed(self.inputs):
            assert self.output("ported", arguments) == self.output("app", arguments), arguments
