"""What GCC needs in order to link directives for an NVIDIA GPU, once its compiler for those is installed."""

import os
import shutil
import subprocess
from collections.abc import Sequence


def gcc_options(compiler: Sequence[str], has_fortran: bool) -> tuple[str, ...]:
    """Returns none for another compiler, and for a GCC that builds for the host alone."""
    if not os.path.isabs(_printed([*compiler, "-print-prog-name=accel/nvptx-none/mkoffload"]).strip()):
        return ()
    words = ["-lgfortran"] if has_fortran else []
    words += ["-lm", "-latomic"]
    if shutil.which("ptxas"):  # GCC has it check the code, and recent ones reject GCC's default of sm_35
        words.insert(0, "-misa=sm_70" if "'sm_70'" in _printed(["ptxas", "--help"]) else "-misa=sm_75")
    return ("-foffload=nvptx-none", *(f"-foffload-options=nvptx-none={word}" for word in words))


def is_gcc(compiler: Sequence[str]) -> bool:
    return "Free Software Foundation" in _printed([*compiler, "--version"])


def _printed(command: Sequence[str]) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout
    except OSError:
        return ""
