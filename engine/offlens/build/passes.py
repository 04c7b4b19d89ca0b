"""The steps that turn one translation unit into an object file of the twin. They run in worker processes."""

import os
import re
from pathlib import Path

import llvmlite.binding as llvm
import msgspec

from offlens.build import runtime, toolchain
from offlens.build.program import explain_compile_failure
from offlens.build.units import CachedUnit, Input, Parsed
from offlens.errors import OfflensError
from offlens.files import write_atomically
from offlens.ir.counting import add_counting
from offlens.ir.debug import DebugInfo
from offlens.ir.facts import UnitFacts
from offlens.ir.marking import mark_loops
from offlens.ir.shadowing import add_shadowing
from offlens.ir.syntax import Module
from offlens.ir.watch import Watched

# -O2 because -O0 adds `optnone`, with the passes off so that loops stay as they were written.
_RAW_IR = ("-O2", "-g", "-fno-discard-value-names")
_LENIENT = ("-Wno-everything", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-gno-key-instructions")
# Inlines and tidies, but neither speculates arithmetic nor touches a loop: counts are taken after this.
_CFG = "simplifycfg<no-speculate-blocks>"
_SIMPLIFY = (
    f"function(lower-expect,lower-constant-intrinsics,sroa,early-cse,{_CFG}),"
    f"cgscc(inline,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,{_CFG}),function-attrs),"
    "elim-avail-extern,globaldce,function(adce,loop-simplify,lcssa)"
)
_INLINE_THRESHOLD = 400


def _read(bitcode: Path) -> Module:
    return Module(str(llvm.parse_bitcode(bitcode.read_bytes(), llvm.create_context())))


def _debug_info(cached: CachedUnit, module: Module) -> DebugInfo:
    return DebugInfo(module, cached.unit.directory, cached.system_folders)


def _position_independent(cached: CachedUnit) -> str:
    return "-fPIC" if cached.unit.in_library else "-fPIE"


def parse(cached: CachedUnit) -> None:
    """Runs the front end and marks the loops."""
    unit, folder = cached.unit, cached.folder
    folder.mkdir(parents=True, exist_ok=True)
    raw = folder / "raw.bc"
    command = [*cached.front_end.command, *unit.flags, *_RAW_IR, *_LENIENT, _position_independent(cached)]
    command += [*toolchain.raw_bitcode(raw), "-x", "c++" if unit.cxx else "c", unit.file]
    (folder / "started").touch()
    try:
        toolchain.run_tool(command, unit.directory)
    except toolchain.ToolFailed as error:
        raise explain_compile_failure(unit, str(error)) from error
    module = _read(raw)
    marks = mark_loops(module, _debug_info(cached, module))
    (folder / "marked.bc").write_bytes(llvm.parse_assembly(module.text(), llvm.create_context()).as_bitcode())
    paths = {os.path.realpath(os.path.join(unit.directory, path)) for path in _prerequisites(raw.with_suffix(".d"))}
    parsed = Parsed(tuple(Input.read(path) for path in sorted(paths)), marks)
    raw.unlink()
    (folder / "ended").touch()
    started_ns, ended_ns = ((folder / name).stat().st_mtime_ns for name in ("started", "ended"))
    if any(started_ns <= os.stat(path).st_mtime_ns <= ended_ns for path in paths):
        return parse(cached)  # a file was saved meanwhile, so its digest may not be of the text that was compiled
    return write_atomically(cached.parsed_file, msgspec.msgpack.encode(parsed))


def _prerequisites(rule: Path) -> list[str]:
    text = os.fsdecode(rule.read_bytes()).partition(":")[2].replace("\\\n", " ")
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in re.findall(r"(?:\\ |\S)+", text)]


def simplified(cached: CachedUnit) -> UnitFacts:
    output = cached.folder / "simplified.bc"
    if not output.exists():
        partial = output.with_suffix(".partial")
        command = toolchain.zig("ld.lld", "-r", str(cached.folder / "marked.bc"), "-o", str(partial), "--lto-emit-llvm")
        toolchain.run_tool(
            [*command, "-mllvm", f"-inline-threshold={_INLINE_THRESHOLD}", f"--lto-newpm-passes={_SIMPLIFY}"]
        )
        partial.replace(output)
    module, parsed = _read(output), cached.parsed()
    assert parsed
    return UnitFacts(module, _debug_info(cached, module), parsed.marks)


def _write_variant(cached: CachedUnit, name: str, module: Module, description: object) -> None:
    """Writes `name.ll`, then `name.pending`."""
    (cached.folder / f"{name}.ll").write_text(module.text(debug=False))
    write_atomically(cached.folder / f"{name}.pending", msgspec.msgpack.encode(description))


def _compile_variant(cached: CachedUnit, name: str, analysis: str) -> None:
    """Writes `name.o`, then makes `name.pending` into `name.msgpack`, which says that the variant is complete."""
    text = cached.folder / f"{name}.ll"
    hooks = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(runtime.hooks(analysis))]
    command = [*toolchain.clang(), "-O2", "-w", _position_independent(cached), *hooks, "-c", str(text)]
    try:
        toolchain.run_tool([*command, "-o", text.with_suffix(".o")])
    except toolchain.ToolFailed as error:
        raise OfflensError(
            f"{cached.unit.file} could not be instrumented, which is a fault in offlens:\n{error}\n"
            f"Please report it, with {text}."
        ) from error
    text.with_suffix(".pending").replace(text.with_suffix(".msgpack"))
    text.unlink()


def outline_for_counts(cached: CachedUnit) -> None:
    unit = simplified(cached)
    shape = add_counting(unit, cached.key)
    _write_variant(cached, "counts", unit.module, shape)


def instrument_for_counts(cached: CachedUnit) -> None:
    if not (cached.folder / "counts.pending").exists():
        outline_for_counts(cached)
    _compile_variant(cached, "counts", "counts")


def instrument_for_dependences(cached: CachedUnit, name: str, watched: tuple[Watched, ...]) -> None:
    unit = simplified(cached)
    sites = add_shadowing(unit, cached.key, watched)
    _write_variant(cached, name, unit.module, sites)
    _compile_variant(cached, name, "shadow")
