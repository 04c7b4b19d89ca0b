"""Builds, from a program that was given to OpenCL, a library whose kernels run on the host and count their work."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import llvmlite.binding as llvm

from offlens.build import runtime, toolchain
from offlens.build.program import ProgramPart
from offlens.ir.instrument.kernels import KernelShapes, instrument_kernels
from offlens.ir.text.spir import for_host

_TRANSLATORS = ("llvm-spirv", *(f"llvm-spirv-{version}" for version in range(22, 13, -1)))
_KEPT_OPTIONS = (
    "-D",
    "-U",
    "-I",
    "-cl-std=",
    "-cl-single",
    "-cl-mad",
    "-cl-fast",
    "-cl-unsafe",
    "-cl-finite",
    "-cl-no-",
)
_CONSTANT = re.compile(r"id = (\d+), size in bytes = \d+, type = (\w+)")


class Uncountable(Exception):
    """Says why, in words that follow "it is not counted because"."""


def build_replay(parts: Sequence[ProgramPart], output: Path, driver: str) -> KernelShapes:
    """Writes the library to `output`, and returns what its counters stand for.

    `driver` is the OpenCL library that ran the program, whose toolkit may have a translator for SPIR-V.
    """
    if not parts or any(part.kind == "binary" for part in parts):
        raise Uncountable("the program gave OpenCL a compiled binary. Have it pass source or SPIR-V")
    with tempfile.TemporaryDirectory(dir=output.parent) as name:
        folder, context = Path(name), llvm.create_context()
        try:
            linked, *others = (_read(_bitcode(part, folder, driver), context) for part in parts)
            for other in others:
                linked.link_in(other)
            module, built_ins, shapes = instrument_kernels(str(linked), parts[0].directory)
            (folder / "host.ll").write_text(module.text(debug=False))
            _compile_built_ins(built_ins, folder / "built_ins.bc")
            joined = ["-Xclang", "-mlink-bitcode-file", "-Xclang", "built_ins.bc", "host.ll"]
            toolchain.run_tool([*toolchain.clang(), "-O2", "-w", "-fPIC", "-c", *joined, "-o", "host.o"], name)
            link = ["-shared", "-Wl,-Bsymbolic", "host.o", str(runtime.library("opencl")), "-lm", "-o", str(output)]
            toolchain.run_tool([*toolchain.driver(cxx=False), *link], name)
        except (toolchain.ToolFailed, RuntimeError) as error:  # the second is llvmlite's
            reason = " ".join(str(error).split("\n")[:2]).replace(f"{name}/", "").strip()
            raise Uncountable(f"it does not compile for the host: {reason}") from error
    return shapes


def _read(bitcode: Path, context: llvm.ContextRef) -> llvm.ModuleRef:
    return llvm.parse_bitcode(bitcode.read_bytes(), context)


def _for_spir(source: Path, options: Sequence[str], directory: str | None = None) -> Path:
    output = source.with_name("optimised.bc")
    written = toolchain.bitcode(output)
    toolchain.run_tool([*toolchain.zig("clang", "--target=spir64", "-O2", "-w", *options), *written, source], directory)
    return output


def _bitcode(part: ProgramPart, folder: Path, driver: str) -> Path:
    if part.kind == "spirv":
        return _for_spir(_translated(part, folder / "translated.bc", driver), ())
    specification = importlib.util.find_spec("clang")
    assert specification and specification.origin
    options = ["-x", "cl", "-isystem", str(Path(specification.origin).parent / "native" / "resource" / "include")]
    options += ["-Xclang", "-finclude-default-header", "-Xclang", "-fdeclare-opencl-builtins", "-I."]
    words = iter(_words(part.options))
    for word in words:
        if word.startswith(_KEPT_OPTIONS):
            options.append(word + next(words, "") if word in ("-D", "-U", "-I") else word)
    source = Path(shutil.copy(part.file, folder / "kernel.cl"))
    return _for_spir(source, options, part.directory if os.path.isdir(part.directory) else None)


def _words(options: str) -> list[str]:
    """Splits build options as drivers do: only double quotes group."""
    if options.count('"') % 2:
        options += '"'
    lexer = shlex.shlex(options, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes, lexer.escape = True, "", '"', ""
    return list(lexer)


def _translator(driver: str) -> str:
    """Returns the path of llvm-spirv. That of DPC++ is preferred, since only it knows all of Intel's extensions."""
    compilers = (Path(found).resolve().parent for found in filter(None, [shutil.which("icpx")]))
    folders = [
        *(folder / "compiler" for folder in compilers),
        Path(driver).resolve().parent.parent / "bin" / "compiler",
    ]
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
    if found := next(filter(None, (shutil.which(name, path=path) for name in _TRANSLATORS)), None):
        return found
    raise Uncountable("its SPIR-V is read with llvm-spirv, which was not found. Put icpx or llvm-spirv on PATH")


def _translated(part: ProgramPart, output: Path, driver: str) -> Path:
    command = [_translator(driver), str(part.file)]
    if part.constants:
        listing = subprocess.run([*command, "--spec-const-info"], capture_output=True, text=True).stdout
        types = {int(number): kind for number, kind in _CONSTANT.findall(listing)}
        values = []
        for number, bits in part.constants:
            if kind := types.get(number):
                values.append(f"{number}:{kind}:{hex(bits) if kind.startswith('f') else bits}")
        command.append(f"--spec-const={' '.join(values)}")
    toolchain.run_tool([*command, "-r", "--spirv-target-env=CL2.0", "-o", output])
    return output


def _compile_built_ins(text: str, output: Path) -> None:
    (source := output.with_suffix(".c")).write_text(text)
    context = llvm.create_context()
    compiled = _read(_for_spir(source, ["-fno-math-errno", "-fwrapv", f"-I{runtime.SOURCES / 'opencl'}"]), context)
    output.write_bytes(llvm.parse_assembly(for_host(str(compiled)), context).as_bitcode())
