"""A port's build, once it is written down."""

import os
from dataclasses import dataclass
from pathlib import Path

from offlens.common.source_text import encoded
from offlens.rewrite import generated
from offlens.rewrite.builds.recipe import Recipe
from offlens.rewrite.edits import Change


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


def build_file(recipe: Recipe, suffix: str) -> str:
    return generated.free_path(os.path.join(recipe.folder, f"offlens_{recipe.back_end.name}{suffix}"), opening(recipe))


def output_folder(file: str) -> str:
    """Returns the name of the folder, beside a build file, for its objects and its program."""
    return f"{Path(file).stem}_build"


def replaced(path: str, text: str) -> tuple[Change, ...]:
    """Returns the change that gives a file this text, or none if it has it."""
    before = Path(path).read_bytes() if os.path.exists(path) else None
    return () if before == encoded(text) else (Change(path, before, encoded(text)),)
