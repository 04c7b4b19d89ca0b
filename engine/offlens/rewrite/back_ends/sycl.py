"""SYCL, as DPC++ or AdaptiveCpp builds it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from offlens.rewrite.back_ends.base import BackEnd, CMakeTarget, Compiler

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task

_FLAGS = ("-fsycl", "-fp-model=precise")
_DEVICE = "offlens::queue().get_device()"


class Sycl(BackEnd):
    name = "sycl"
    title = "SYCL"
    abilities = replace(BackEnd.abilities, runs_library=True, reduces_structs=True)
    host_runs_kernels = True
    own_flag = "-fsycl"
    offers_outlines = True
    compiler_name = "icpx"
    how_to_get_compiler = (
        "Install DPC++, as with `micromamba create -n sycl -c conda-forge dpcpp_linux-64 intel-opencl-rt`"
    )
    cmake_advice = "Configure a new build folder with -DCMAKE_CXX_COMPILER=icpx."
    launch_probe = (
        f"offlens_probe_launched({_DEVICE}.is_gpu(), {_DEVICE}.get_info<sycl::info::device::name>().c_str());"
    )

    def printer(self, task: "Task") -> "Printer":
        from offlens.rewrite.printing.lambdas import LambdaPrinter

        return LambdaPrinter(task)

    def build_advice(self, device_files: str, standard: str) -> str:
        command = " ".join(filter(None, [self.compiler_name, *_FLAGS, standard]))
        return f"Compile {device_files} with `{command}`, and link with that compiler too."

    def cmake_languages(self, target: CMakeTarget) -> list[str]:
        return ["CXX"] if target.has_companions else []

    def cmake_lines(self, target: CMakeTarget) -> list[str]:
        return [
            f"target_compile_features({target.name} PRIVATE cxx_std_17)",
            f'set_source_files_properties({target.device_files} PROPERTIES COMPILE_OPTIONS "{";".join(_FLAGS)}")',
            f"target_link_options({target.name} PRIVATE -fsycl)",
        ]

    def compile_command(self, compiler: Compiler, flags: list[str]) -> list[str]:
        return [*_driver(compiler), "-Wno-register", *flags, f"-idirafter{compiler.openmp_folder}/include"]

    def link_command(self, compiler: Compiler) -> list[str]:
        return [*_driver(compiler), "-O2", f"-Wl,-rpath,{Path(compiler.path).parents[1] / 'lib'}"]

    def openmp_libraries(self, compiler: Compiler) -> list[str]:
        """Not every DPC++ comes with a runtime. LLVM's also serves the units that GCC compiled."""
        folder = compiler.openmp_folder / "lib"
        return [f"{folder}/libomp.so", f"-Wl,-rpath,{folder}"]


def _driver(compiler: Compiler) -> list[str]:
    name = Path(compiler.path).name
    if name.startswith("icp"):
        return [compiler.path, *_FLAGS]
    return [compiler.path] if name.startswith("acpp") else [compiler.path, "-fsycl"]
