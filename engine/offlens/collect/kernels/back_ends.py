"""How a program reaches its device, and what to say where offlens cannot follow it."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from offlens.build.binary import find_libraries, read_binary
from offlens.build.discovery import find_executable
from offlens.build.program import Request
from offlens.collect.kernels.limits import installed
from offlens.common.errors import SEE_ABOVE, InputError

NO_PLATFORM = (
    "There is no OpenCL platform on this machine. Install your GPU's OpenCL driver, or PoCL to run kernels on the CPU "
    "(`apt install pocl-opencl-icd`)."
)
_SELECTOR = "ONEAPI_DEVICE_SELECTOR"
_MARKS = {
    "SYCL": rb"libsycl\.so",
    "OpenCL": rb"libOpenCL\.so",
    "CUDA": rb"libcuda(rt)?\.so|\.nv_fatbin",
    "HIP": rb"libamdhip64\.so",
    "Level Zero": rb"libze_loader\.so",
    "OpenMP target": rb"libomptarget\.so|\.gnu\.offload_funcs",
    "AdaptiveCpp": rb"libacpp-rt\.so|libhipSYCL-rt\.so",
}
_ROCPROF = "Profile it with rocprof and give the CSV to `offlens --import-kernels`; docs/kernels.md lists the counters."
_REMEDIES = {
    "CUDA": "Put Nsight Compute's `ncu` on PATH, or give its CSV from another machine to `offlens --import-kernels`.",
    "HIP": _ROCPROF,
    "Level Zero": "Run it on OpenCL, if it has that choice.",
    "OpenMP target": "With Intel's compiler, set LIBOMPTARGET_PLUGIN=OPENCL. Otherwise import the vendor's profile "
    "with `offlens --import-kernels`.",
    "AdaptiveCpp": "Set ACPP_VISIBILITY_MASK=ocl, or import the vendor's profile with `offlens --import-kernels`.",
}


@dataclass(frozen=True)
class Target:
    executable: str
    interfaces: frozenset[str]  # of _MARKS, that it is linked with
    variables: dict[str, str]
    notes: tuple[str, ...]
    source_folders: tuple[str, ...]

    @property
    def uses_opencl(self) -> bool:
        return bool(self.interfaces & {"SYCL", "OpenCL"})

    @property
    def is_hidden(self) -> bool:
        """Whether the user has chosen only back ends of SYCL that cannot be seen."""
        return "SYCL" in self.interfaces and "opencl:" not in self.variables[_SELECTOR]

    @property
    def wants_ncu(self) -> bool:
        return "CUDA" in self.interfaces and not self.uses_opencl and bool(shutil.which("ncu"))


def target_of(request: Request, cache: Path, built: str = "") -> Target:
    """`built` is the executable that offlens has made of a source file."""
    executable, given = built or find_executable(request), {**os.environ, **request.environment}
    names, folders = b"", list[str]()
    with contextlib.suppress(InputError):  # a script, or a program whose first run will say what it lacks
        binary = read_binary(executable, cache)
        folders = [os.path.dirname(compiled.file) for compiled in binary.files]
        names = " ".join(find_libraries(binary, request.directory, given)).encode() if binary.interpreter else b""
    with contextlib.suppress(ELFError), ELFFile.load_from_path(executable) as elf:
        names += " ".join(section.name for section in elf.iter_sections()).encode()
    interfaces = {name for name, mark in _MARKS.items() if re.search(mark, names)}
    selector, notes = given.get(_SELECTOR, ""), list[str]()
    chosen = re.sub(r"(?<![!\w])(level_zero|\*):", "opencl:", selector)
    if all(term.startswith("!") for term in filter(None, chosen.split(";"))):
        chosen = f"opencl:*;{chosen}".rstrip(";")
    if "SYCL" in interfaces and chosen != selector:
        notes.append(
            f"SYCL ran on its OpenCL back end ({_SELECTOR}={chosen}), since offlens cannot see Level Zero, CUDA or HIP."
        )
    return Target(executable, frozenset(interfaces), {_SELECTOR: chosen}, tuple(notes), tuple(dict.fromkeys(folders)))


def why_no_kernels(target: Target, layered_processes: int, exit_status: int) -> str:
    name, selector = os.path.basename(target.executable), target.variables[_SELECTOR]
    if "SYCL" in target.interfaces and (other := re.search(r"(?<![!\w])(cuda|hip|native_cpu):", selector)):
        return (
            f"{_SELECTOR} chooses SYCL's {other[1]} back end, whose kernels offlens cannot see. Unset it, or import "
            "the vendor's profile with `offlens --import-kernels`."
        )
    for interface in (name for name in _REMEDIES if name in target.interfaces):
        return f"{name} uses {interface}, whose kernels offlens cannot see. {_REMEDIES[interface]}"
    if not layered_processes and not installed():
        return NO_PLATFORM
    if exit_status:
        return f"{name} exited with status {exit_status} before any kernel had run. {SEE_ABOVE}"
    if layered_processes:
        return f"{name} used OpenCL but finished no kernel. Give it an input on which it launches one and waits for it."
    if target.uses_opencl:
        return (
            f"{name} launched no kernel, or its libOpenCL.so has no layers, as CUDA's copy has none. Put ocl-icd 2.3 "
            "or Khronos's loader first in LD_LIBRARY_PATH."
        )
    return (
        f"{name} made no OpenCL call. If it loads CUDA or HIP as it runs, import the vendor's profile with `offlens "
        "--import-kernels`. If it runs on the CPU alone, leave out --profile-gpu."
    )
