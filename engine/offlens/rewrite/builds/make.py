"""A makefile that includes the user's, and builds the port from that one's variables into a folder of its own."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from offlens.common.source_text import read_source
from offlens.rewrite.builds import written
from offlens.rewrite.builds.make_variables import Piece, Variables, pieces_of, read_variables
from offlens.rewrite.builds.recipe import Command, Planner, Recipe
from offlens.rewrite.builds.words import Option, words_of
from offlens.rewrite.builds.written import PortBuild

_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks for them
_PLAIN = re.compile(r"[\w./+=,@-]+")  # a word that make takes as it is, in a rule or a function
_FOR_C, _FOR_CXX = ("CC", "CPPFLAGS", "CFLAGS"), ("CXX", "CPPFLAGS", "CXXFLAGS")
_RULES = r"""
# Each compilation also leaves its entry of compile_commands.json.
port_command = $(PORT_COMPILE) -MMD -c $< -o $@
port_json = "$(subst ",\",$(subst \,\\,$1))"
port_entry = {"directory": $(call port_json,$(CURDIR)), "file": "$<", "command": $(call port_json,$(port_command))},
$(PORT_OBJECTS): | $(PORT_FOLDER)
	$(port_command)
	$(file >$@.json,$(port_entry))

$(PORT_FOLDER):
	mkdir -p $@
"""


class _Unfit(Exception):
    """The commands cannot be said in make's words, or its variables do not give them."""


def write(planner: Planner, root: str) -> PortBuild | None:
    """Returns None unless make built the program, with commands that the Makefile's variables give."""
    original = planner.original
    units = [original.unit_of(unit) for unit in original.program.units]
    if not all(units) or units[0] is None or planner.port is None:  # Fortran would read the old build's modules
        return None
    folder = os.path.realpath(original.link.directory if original.link else units[0].directory)
    makefile = next((path for name in _NAMES if os.path.isfile(path := os.path.join(folder, name))), None)
    if makefile is None or os.path.isdir(os.path.join(folder, "CMakeFiles")):
        return None
    overrides = original.link.make_variables if original.link else ()
    variables = read_variables(makefile, overrides)
    if variables is None:
        return None
    recipe = planner.recipe(folder)
    path = written.build_file(recipe, ".mk")
    try:
        lines = list(_Fragment(recipe, variables, path).lines(os.path.basename(makefile), overrides))
    except _Unfit:
        return None
    elsewhere = [] if folder == root else ["-C", os.path.relpath(folder, root)]
    command = shlex.join(
        ["make", *elsewhere, "-f", os.path.basename(path), *overrides, *written.openmp_setting(recipe)]
    )
    output = os.path.relpath(os.path.join(folder, written.output_folder(path)), root)
    changes = written.replaced(path, "".join(f"{line}\n" for line in lines))
    trees = (os.path.commonpath([folder, *map(os.path.realpath, variables.files)]),)
    return PortBuild(command, root, output, os.path.join(output, recipe.name), changes, recipe, trees)


class _Fragment:
    def __init__(self, recipe: Recipe, variables: Variables, path: str) -> None:
        self._recipe, self._variables, self._path = recipe, variables, path
        self._text = "\n".join(map(read_source, variables.files))
        self._used: set[str] = set()

    def lines(self, makefile: str, overrides: Sequence[str]) -> Iterator[str]:
        recipe = self._recipe
        if any(f"{recipe.top}/" in text for text in (self._text, *overrides)):
            raise _Unfit  # a copy of the project would be built from this one's files
        yield f"{written.opening(recipe)}, and a later port writes it anew."
        yield written.about_port_flags(recipe)
        yield f"include {makefile}"
        yield ""
        if recipe.reach.target.options:
            yield f"PORT_FLAGS ?= {_literal(recipe.reach.target.options)}"
        if recipe.compiler.path:
            yield f"PORT_COMPILER = {_literal([recipe.compiler.name or recipe.compiler.path])}"
        compiling, linking = (
            written.with_variables(recipe, _literal(options), "$(PORT_LIBRARIES)", "$(PORT_OPENMP)")
            for options in (recipe.compile_options, recipe.link_options)
        )
        if "$(PORT_LIBRARIES)" in linking:
            yield "PORT_LIBRARIES = $(abspath $(realpath $(shell command -v $(PORT_COMPILER)))/../../lib)"
        if written.openmp_setting(recipe):
            yield f"PORT_OPENMP ?= $(error {written.SET_OPENMP})"
        yield f"PORT_KERNEL_FLAGS = {compiling} $(PORT_FLAGS)"
        yield f"PORT_LINK_FLAGS = {linking} $(PORT_FLAGS)"
        yield f"PORT_FOLDER = {written.output_folder(self._path)}"
        names = " ".join(_plain(step.object_name) for step in recipe.steps)
        yield f"PORT_OBJECTS = $(addprefix $(PORT_FOLDER)/,{names})"
        yield ""
        yield f".DEFAULT_GOAL := $(PORT_FOLDER)/{_plain(recipe.name)}"
        yield "$(.DEFAULT_GOAL): $(PORT_OBJECTS)"
        yield "\tsed -e '1s/^/[/' -e '$$s/,$$/]/' $(PORT_OBJECTS:=.json) >$(PORT_FOLDER)/compile_commands.json"
        compiler, options = self._spelt(recipe.link, (*_FOR_C, *_FOR_CXX), links=True)
        yield "\t" + " ".join(filter(None, [compiler, "$(PORT_OBJECTS)", options, "$(PORT_LINK_FLAGS) -o $@"]))
        yield ""
        yield from self._compilations()
        yield _RULES
        yield f"$(PORT_OBJECTS): {os.path.basename(self._path)}{self._generated_headers()}"
        yield "-include $(PORT_OBJECTS:.o=.d)"
        if self._used <= self._variables.built_in:
            raise _Unfit

    def _compilations(self) -> Iterator[str]:
        objects_by_command = defaultdict(list)
        for step in self._recipe.steps:
            target = f"$(PORT_FOLDER)/{step.object_name}"
            yield f"{target}: {_plain(self._recipe.portable(step.source))}"
            words = [*self._spelt(step.command, _FOR_CXX if step.unit.cxx else _FOR_C, links=False)]
            if step.has_kernels:
                words.append("$(PORT_KERNEL_FLAGS)")
            objects_by_command[" ".join(filter(None, words))].append(target)
        yield ""
        commonest, *others = sorted(objects_by_command, key=lambda command: -len(objects_by_command[command]))
        yield f"PORT_COMPILE = {commonest}"
        for command in others:
            yield f"{' '.join(objects_by_command[command])}: PORT_COMPILE = {command}"

    def _spelt(self, command: Command, usual: Sequence[str], links: bool) -> tuple[str, str]:
        """Returns the compiler and the options, in the Makefile's variables wherever these give the same words."""
        first, *pieces = pieces_of([*command.compiler, *words_of(command.options)], self._variables, usual, links)
        self._used.update(piece.variable for piece in (first, *pieces) if piece.variable)
        if not links and not any(piece.variable for piece in (first, *pieces)):
            raise _Unfit
        dropped = words_of(command.dropped)
        if set(dropped) & set(words_of(command.kept)):
            raise _Unfit
        compiler = "$(PORT_COMPILER)" if command.by_port_compiler else self._piece(first, ())
        texts = [self._piece(piece, dropped) for piece in pieces]
        if command.by_port_compiler and len(first.words) > 1:  # as in CXX = g++ -DX
            texts.insert(0, _without(dropped, first.words[1:], f"$(wordlist 2,999,$({first.variable}))"))
        return compiler, " ".join(filter(None, [*texts, _literal(command.added)]))

    def _piece(self, piece: Piece, dropped: Sequence[str]) -> str:
        if piece.variable:
            return _without(dropped, piece.words, f"$({piece.variable})")
        if piece.words[0] in dropped:
            return ""
        return _literal(Option(piece.words).with_path(self._recipe.portable).words)

    def _generated_headers(self) -> str:
        """Returns, as prerequisites, the headers for which the user's Makefile has a rule."""
        recipe = self._recipe
        files = sorted({recipe.portable(file) for step in recipe.steps for file in step.unit.reads})
        made = [file for file in files if re.search(rf"(?m)^{re.escape(file)}\s*:.*\n\t", self._text)]
        return f" | {' '.join(map(_plain, made))}" if made else ""


def _without(dropped: Sequence[str], words: Sequence[str], reference: str) -> str:
    """Returns a reference to a variable with these words, less those that are dropped."""
    unwanted = [word for word in dict.fromkeys(words) if word in dropped]
    if any("," in word for word in unwanted):
        raise _Unfit
    return f"$(filter-out {' '.join(map(_plain, unwanted))},{reference})" if unwanted else reference


def _plain(word: str) -> str:
    if not _PLAIN.fullmatch(word):
        raise _Unfit
    return word


def _literal(words: Sequence[str]) -> str:
    if any(set(word) & set("#;\n") for word in words):
        raise _Unfit
    return shlex.join(words).replace("$", "$$")
