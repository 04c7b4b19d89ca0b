"""CUDA, as nvcc builds it. A dialect of CUDA is a subclass, with the same kernels and a header of its own."""

from typing import TYPE_CHECKING

from offlens.rewrite.back_ends.base import BackEnd, CMakeTarget, Compiler

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task

_FLAGS = ("--extended-lambda", "--expt-relaxed-constexpr")
_NOT_FOR_NVCC = ("-f", "-m", "-pthread", "-stdlib", "-isys", "-iq")


class Cuda(BackEnd):
    name = "cuda"
    title = "CUDA"
    companion_suffix = ".cu"
    marks_every_callee = True
    why_no_host_lambdas = "nvcc does not let a kernel call a lambda of the host."
    compiler_name = "nvcc"
    compile_flags: tuple[str, ...] = (*_FLAGS, "-x", "cu", "-rdc=true")
    link_flags: tuple[str, ...] = ("-rdc=true",)
    how_to_get_compiler = "Install NVIDIA's toolkit, as with `micromamba create -n cuda -c conda-forge cuda-nvcc`"
    launch_probe = "{ cudaDeviceProp card; cudaGetDeviceProperties(&card, 0); offlens_probe_launched(1, card.name); }"

    def printer(self, task: "Task") -> "Printer":
        from offlens.rewrite.printing.cuda import CudaPrinter

        return CudaPrinter(task, self.title, self.compiler_name)

    def build_advice(self, device_files: str, standard: str) -> str:
        command = " ".join(filter(None, [self.compiler_name, *self.compile_flags, standard]))
        return f"Compile {device_files} with `{command}`, and link with that compiler too."

    def cmake_languages(self, target: CMakeTarget) -> list[str]:
        return ["CUDA"]

    def cmake_lines(self, target: CMakeTarget) -> list[str]:
        options = ";".join(_FLAGS)
        return [
            f'set_source_files_properties({target.device_files} PROPERTIES LANGUAGE CUDA COMPILE_OPTIONS "{options}")',
            f"set_target_properties({target.name} PROPERTIES CUDA_STANDARD 17 CUDA_SEPARABLE_COMPILATION ON)",
            f"set_target_properties({target.name} PROPERTIES CUDA_ARCHITECTURES OFF)  # or your GPU's, such as 80",
        ]

    def compile_command(self, compiler: Compiler, flags: list[str]) -> list[str]:
        plain = [flag.replace("gnu++", "c++") for flag in flags if not flag.startswith(_NOT_FOR_NVCC)]
        threads = self.openmp_libraries(compiler) if "-fopenmp" in flags else []
        return [compiler.path, *self.compile_flags, *threads, *plain]

    def link_command(self, compiler: Compiler) -> list[str]:
        return [compiler.path, *self.link_flags]

    def openmp_libraries(self, compiler: Compiler) -> list[str]:
        return ["-Xcompiler=-fopenmp"]
