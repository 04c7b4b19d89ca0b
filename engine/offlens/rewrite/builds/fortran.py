"""The recipe of a port in Fortran, where modules set the order, and one compiler must build all that use them."""

import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace

from offlens.build import flags, fortran, fortran_text
from offlens.build.program import Unit
from offlens.measured.profile import Compilation
from offlens.rewrite.back_ends.base import BackEnd, Compiler
from offlens.rewrite.back_ends.families import Family, family_of
from offlens.rewrite.builds.recipe import Command, Original, Planner, Step
from offlens.rewrite.builds.words import Option
from offlens.rewrite.edits import Change

_MODULE_FOLDER = ("-J", "-module")
# GCC's default. With directives it would put local arrays of any size on the stack.
_LARGE_ARRAYS_STAY_STATIC = "-fmax-stack-var-size=65536"
_ABOUT_THE_STACK = ("-fopenmp", "-fopenacc", "-frecursive", "-fno-automatic", "-fmax-stack-var-size")


class FortranPlanner(Planner):
    def __init__(
        self,
        original: Original,
        changes: Sequence[Change],
        back_end: BackEnd,
        compiler: Compiler,
        with_large_locals: Collection[str] = (),
    ) -> None:
        """`with_large_locals` are the files whose procedures have arrays that might not fit on the stack."""
        super().__init__(original, None, changes, back_end, compiler)
        self._units, self._with_large_locals = _in_module_order(original.program.units), with_large_locals

    @property
    def back_end(self) -> BackEnd:
        return self._back_end

    def with_changes(self, changes: Sequence[Change]) -> "FortranPlanner":
        return FortranPlanner(self.original, changes, self._back_end, self._compiler, self._with_large_locals)

    def _is_device_file(self, file: str) -> bool:
        return flags.is_fortran(file) and file in self._texts or fortran_text.has_offload_directives(self._text(file))

    def _driver(self, unit: Compilation, preferred: str) -> tuple[str, ...]:
        if not unit.fortran:
            return super()._driver(unit, preferred)
        return (preferred if preferred and shutil.which(preferred) else os.path.basename(fortran.own_compiler()),)

    def _step(self, unit: Compilation, folder: str, object_name: str) -> Step:
        step = super()._step(unit, folder, object_name)
        if not unit.fortran:
            return step
        command = step.command if step.has_kernels else self._for_kernels(step.command, unit)
        recorded = self.original.unit_of(unit)
        writing_modules = [option for option in command.kept if option.name.startswith(_MODULE_FOLDER)]
        ran_in = Option((f"-I{recorded.directory if recorded else folder}",))
        options = command.options if ran_in in command.options else (*command.options, ran_in)
        command = replace(command, options=options, dropped=(*command.dropped, *writing_modules))
        if step.has_kernels and unit.file in self._with_large_locals and self._moves_arrays_to_stack(command):
            command = replace(command, added=(*command.added, _LARGE_ARRAYS_STAY_STATIC))
        return replace(step, command=command)

    def _moves_arrays_to_stack(self, command: Command) -> bool:
        is_settled = any(option.name.startswith(_ABOUT_THE_STACK) for option in command.kept)
        return not is_settled and family_of(self._compiler_of(command)) is Family.GCC

    def _for_kernels(self, command: Command, unit: Compilation) -> Command:
        if not self._compiler.path:
            return command
        is_gcc = self._compiler.family is Family.GCC
        if is_gcc and family_of(command.compiler) is Family.GCC:
            return replace(command, by_port_compiler=True)
        meaning = unit.flags if is_gcc else flags.for_flang(unit.flags)
        words = ["-O2", "-g", *meaning, *(["-fopenmp"] if "-fopenmp" in unit.flags else [])]
        return Command(command.compiler, tuple(Option((word,)) for word in words), by_port_compiler=True)


def _in_module_order(compilations: Sequence[Compilation]) -> list[Compilation]:
    units = {
        own: Unit(own.file, "", False, own.compiler, own.flags, fortran=True) for own in compilations if own.fortran
    }
    needs = fortran.module_order(list(units.values()))
    return sorted(compilations, key=lambda own: len(needs[units[own]]) if own.fortran else 0)
