"""A compiler looks for a header beside the link through which it read a file, and not beside the file itself."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from offlens.common.source_text import decoded
from offlens.rewrite import generated
from offlens.rewrite.builds import written
from offlens.rewrite.builds.recipe import Recipe
from offlens.rewrite.edits import Change

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_ANY_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def forwarding_headers(recipe: Recipe, changes: Sequence[Change]) -> list[Change]:
    """Returns, for each link to a changed file, headers beside the link that include those which the port added."""
    by_path, found = {change.path: change for change in changes}, dict[str, Change]()
    for link in _spellings(recipe):
        change, folder = by_path.get(os.path.realpath(link)), os.path.realpath(os.path.dirname(link))
        if change is None or folder == os.path.dirname(change.path):
            continue
        old_names = _INCLUDE.findall(decoded(change.before or b""))
        for name in (name for name in _INCLUDE.findall(decoded(change.after)) if name not in old_names):
            header = os.path.realpath(os.path.join(os.path.dirname(change.path), name))
            sought = os.path.realpath(os.path.join(folder, name))
            if sought == header or sought in by_path or (os.path.exists(sought) and not generated.is_generated(sought)):
                continue
            text = (
                f"/* {os.path.basename(link)} is a link to another folder, so {generated.SIGNATURE}. */\n"
                f'#include "{os.path.relpath(header, os.path.dirname(sought))}"\n'
            )
            found |= {forwarding.path: forwarding for forwarding in written.replaced(sought, text)}
    return list(found.values())


def _spellings(recipe: Recipe) -> Iterator[str]:
    """Yields the links by which the compiler may reach the user's files."""
    for step in (step for step in recipe.steps if not step.is_companion):
        searched = [flag.removeprefix("-iquote").removeprefix("-I") for flag in step.unit.flags]
        folders = {
            os.path.dirname(step.source),
            *map(os.path.dirname, step.unit.reads),
            *filter(os.path.isdir, searched),
        }
        texts = (decoded(Path(file).read_bytes()) for file in step.unit.reads if os.path.isfile(file))
        names = {name for text in texts for name in _ANY_INCLUDE.findall(text)}
        paths = [step.source, *(os.path.join(folder, name) for folder in folders for name in names)]
        yield from sorted(filter(os.path.islink, paths))
