"""A port's build, once it is written down."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from offlens.common.source_text import encoded
from offlens.rewrite import generated
from offlens.rewrite.builds.recipe import Recipe
from offlens.rewrite.edits import Change

SET_OPENMP = "Set PORT_OPENMP to a folder that has lib/libomp.so and include/omp.h"


@dataclass(frozen=True)
class PortBuild:
    command: str  # for a shell in `root`
    root: str
    output_folder: str  # from `root`
    program: str  # that it makes there, from `root`
    changes: tuple[Change, ...]
    recipe: Recipe
    trees: tuple[str, ...] = ()  # folders of which the build may read or write any file


def opening(recipe: Recipe) -> str:
    """Returns the first line of a build file, by which a later port of the same program knows it."""
    return f"# Builds the port of {recipe.name} to {recipe.back_end.title}. {generated.SIGNATURE}"


def about_port_flags(recipe: Recipe) -> str:
    """Returns a comment for a build file."""
    if recipe.reach.target.options:
        return "# PORT_FLAGS has the compiler's options for the GPU. Set it to build for another one."
    return f"# Set PORT_FLAGS to your compiler's option for the GPU, such as {recipe.back_end.gpu_option}."


def with_variables(recipe: Recipe, options: str, libraries: str, openmp: str) -> str:
    """Returns options with variables in the place of this machine's folders: the compiler's libraries, and OpenMP's."""
    compiler = recipe.compiler
    for folder, variable in ((compiler.openmp_folder, openmp), (compiler.library_folder, libraries)):
        if folder and _is_plain(folder):
            options = options.replace(str(folder), variable)
    return options


def openmp_setting(recipe: Recipe) -> list[str]:
    """Returns what the build's command must set, if the port uses the OpenMP runtime that came with offlens."""
    folder = recipe.compiler.openmp_folder
    is_used = any(str(folder) in option for option in recipe.link_options)
    return [f"PORT_OPENMP={folder}"] if is_used and _is_plain(folder) else []


def _is_plain(folder: Path) -> bool:
    """Whether a shell and make take it without quotes."""
    return shlex.quote(str(folder)) == str(folder)


def build_file(recipe: Recipe, suffix: str) -> str:
    return generated.free_path(os.path.join(recipe.folder, f"offlens_{recipe.back_end.name}{suffix}"), opening(recipe))


def output_folder(file: str) -> str:
    """Returns the name of the folder, beside a build file, for its objects and its program."""
    return f"{Path(file).stem}_build"


def replaced(path: str, text: str) -> tuple[Change, ...]:
    """Returns the change that gives a file this text, or none if it has it."""
    before = Path(path).read_bytes() if os.path.exists(path) else None
    return () if before == encoded(text) else (Change(path, before, encoded(text)),)
