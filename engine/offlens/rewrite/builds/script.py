"""A shell script with the commands themselves, for a program whose build offlens cannot extend."""

import os
import shlex

from offlens.rewrite.builds import written
from offlens.rewrite.builds.recipe import Command, Recipe
from offlens.rewrite.builds.words import words_of
from offlens.rewrite.builds.written import PortBuild

_FUNCTIONS = r"""
in_json() { printf '"%s"' "$(printf %s "$1" | sed 's/[\\"]/\\&/g')"; }

# compile SOURCE OBJECT COMMAND... also notes the command for compile_commands.json.
compile() {
  source=$1 object=$folder/$2 arguments=
  shift 2
  set -- "$@" -c "$source" -o "$object"
  "$@"
  for word; do arguments=$arguments${arguments:+, }$(in_json "$word"); done
  entries="$entries${entries:+,}
{\"directory\": $(in_json "$PWD"), \"file\": $(in_json "$source"), \"arguments\": [$arguments]}"
}
"""


def write(recipe: Recipe) -> PortBuild:
    path = written.build_file(recipe, ".sh")
    folder = written.output_folder(path)
    lines = [
        f"{written.opening(recipe)}, and a later port writes it anew.",
        f"# Set PORT_FLAGS to your compiler's option for the GPU, such as {recipe.back_end.gpu_option}.",
        "set -e",
        'cd "$(dirname "$0")"',
        f"folder={folder} entries=",
    ]
    if recipe.compiler.path:
        lines.append(f'[ "$PORT_COMPILER" ] || PORT_COMPILER={shlex.quote(recipe.compiler.path)}')
    lines += [_FUNCTIONS, 'mkdir -p "$folder"']
    for step in recipe.steps:
        words = [shlex.join(["compile", recipe.portable(step.source), step.object_name])]
        words += [_compiler(step.command), _options(recipe, step.command)]
        if step.has_kernels:
            words += [shlex.join(recipe.compile_options), "$PORT_FLAGS"]
        lines.append(" ".join(filter(None, words)))
    objects = " ".join(f'"$folder"/{shlex.quote(step.object_name)}' for step in recipe.steps)
    link = [_compiler(recipe.link), objects, _options(recipe, recipe.link), shlex.join(recipe.link_options)]
    lines += [
        'printf \'[%s\\n]\\n\' "$entries" >"$folder/compile_commands.json"',
        " ".join([*filter(None, link), f'$PORT_FLAGS -o "$folder"/{shlex.quote(recipe.name)}']),
    ]
    changes = written.replaced(path, "".join(f"{line}\n" for line in lines))
    return PortBuild(f"sh {os.path.basename(path)}", recipe.folder, folder, f"{folder}/{recipe.name}", changes, recipe)


def _compiler(command: Command) -> str:
    return '"$PORT_COMPILER"' if command.by_port_compiler else shlex.join(command.compiler)


def _options(recipe: Recipe, command: Command) -> str:
    return shlex.join([*words_of([option.with_path(recipe.portable) for option in command.kept]), *command.added])
