"""SYCL, as DPC++ or AdaptiveCpp builds it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from offlens.rewrite.back_ends.base import BackEnd, Compiler

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task

_DEVICE = "offlens::queue().get_device()"


class Sycl(BackEnd):
    name = "sycl"
    title = "SYCL"
    abilities = replace(BackEnd.abilities, runs_library=True, runs_smart_pointers=True, reduces_structs=True)
    host_runs_kernels = True
    own_flag = "-fsycl"
    offers_outlines = True
    compiler_name = "icpx"
    how_to_get_compiler = (
        "Install DPC++, as with `micromamba create -n sycl -c conda-forge dpcpp_linux-64 intel-opencl-rt`"
    )
    gpu_option = "-fsycl-targets=nvptx64-nvidia-cuda"
    cmake_language = "CXX"
    launch_probe = (
        "offlens::wait(), "
        f"offlens_probe_launched({_DEVICE}.is_gpu(), {_DEVICE}.get_info<sycl::info::device::name>().c_str());"
    )

    def printer(self, task: "Task") -> "Printer":
        from offlens.rewrite.printing.lambdas import LambdaPrinter

        return LambdaPrinter(task)

    def kernel_options(self, compiler: Compiler) -> list[str]:
        """Only position-independent code finds `offlens_observe` in a library that is loaded with the program."""
        return [*_language_options(compiler), *self.host_options(compiler), "-fPIC"]

    def link_options(self, compiler: Compiler) -> list[str]:
        """Intel's own math library would change the last digits of what the host computes."""
        own_math = ["-no-intel-lib=libimf"] if _is_intels(compiler) else []
        return [*_language_options(compiler), *own_math]

    def host_options(self, compiler: Compiler) -> list[str]:
        """What GCC takes with a warning at most must not stop the port's build."""
        lenient = ["-Wno-register", "-Wno-narrowing"]
        if not _is_intels(compiler):
            return lenient
        return ["-fp-model=precise", *lenient, "-Wno-missing-template-arg-list-after-template-kw"]

    def header_search(self, compiler: Compiler, uses_openmp: bool) -> list[str]:
        return [f"-idirafter{compiler.openmp_folder}/include"] if uses_openmp and _lacks_openmp(compiler) else []

    def library_search(self, compiler: Compiler, uses_openmp: bool) -> list[str]:
        """Not every DPC++ comes with a runtime for OpenMP. LLVM's also serves the units that GCC compiled."""
        options = [f"-Wl,-rpath,{folder}"] if (folder := compiler.library_folder) else []
        if uses_openmp and _lacks_openmp(compiler):
            options += [f"-L{compiler.openmp_folder}/lib", f"-Wl,-rpath,{compiler.openmp_folder}/lib"]
        return options


def _is_intels(compiler: Compiler) -> bool:
    return Path(compiler.path).name.startswith(("icp", "dpcpp"))


def _language_options(compiler: Compiler) -> list[str]:
    return [] if Path(compiler.path).name.startswith("acpp") else ["-fsycl"]


def _lacks_openmp(compiler: Compiler) -> bool:
    folder = compiler.library_folder
    return folder is not None and not any((folder / name).exists() for name in ("libiomp5.so", "libomp.so"))
