"""Asks make for a Makefile's variables, and finds them again in the commands that it ran."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# It stops at the error, before make would bring any file up to date.
_QUESTION = """
offlens_tools = CC CXX NVCC CUDACXX LD LINKER CLINK
offlens_wanted = $(filter $(offlens_tools),$1)$(strip $(foreach p,FLAGS INC LIB DEF OPT,$(findstring $p,$1)))
$(foreach name,$(.VARIABLES),$(if $(call offlens_wanted,$(name)),$(info offlens:$(origin $(name)):$(name)=$($(name)))))
$(info offlens:files:=$(MAKEFILE_LIST))
$(error offlens has its answer)
"""
_ANSWER = re.compile(r"^offlens:(file|files|command line|override|default):([\w.]*)=(.*)$", re.MULTILINE)
_PATIENCE_S = 30
_FOR_LINKING = re.compile("^LD|LINK|LIB")


@dataclass(frozen=True)
class Variables:
    values: Mapping[str, tuple[str, ...]]  # the words of each
    built_in: frozenset[str]  # that make itself defines
    files: tuple[str, ...]  # the Makefile, and those that it includes


@dataclass(frozen=True)
class Piece:
    """Words of a command, with the variable that gives them, if one does."""

    words: tuple[str, ...]
    variable: str | None = None


def read_variables(makefile: str, overrides: Sequence[str]) -> Variables | None:
    """Returns those that may hold a compiler or options, or None if make does not say."""
    folder, name = os.path.split(makefile)
    environment = {key: value for key, value in os.environ.items() if key not in ("MAKEFLAGS", "MFLAGS")}
    command = ["make", "-f", name, "-f", "-", *overrides]
    try:
        # make 4.3 leaves a copy of the question behind, which would pass for a file that the Makefile includes.
        with tempfile.TemporaryDirectory(prefix="offlens-make-") as environment["TMPDIR"]:
            printed = subprocess.run(
                command, cwd=folder, env=environment, input=_QUESTION.encode(), capture_output=True, timeout=_PATIENCE_S
            ).stdout
        answers = [(origin, key, shlex.split(text)) for origin, key, text in _ANSWER.findall(os.fsdecode(printed))]
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    listed = [os.path.join(folder, file) for origin, _, files in answers if origin == "files" for file in files]
    if not listed:
        return None
    values = {key: tuple(words) for _, key, words in sorted(answers) if key and words}
    built_in = frozenset(key for origin, key, _ in answers if origin == "default")
    return Variables(values, built_in, tuple(filter(os.path.isfile, listed)))


def pieces_of(words: Sequence[str], variables: Variables, usual: Sequence[str], links: bool) -> list[Piece]:
    """Parts a command into the longest runs that are values of variables. Of equal ones, a `usual` name is taken.

    With CXX = g++ and CXXFLAGS = -O2 -g, `g++ -O2 -g -DX` gives $(CXX), $(CXXFLAGS) and -DX.
    """
    names = [name for name in variables.values if links or not _FOR_LINKING.search(name)]
    pieces, at = [], 0
    while at < len(words):
        fitting = [
            name for name in names if tuple(words[at : at + len(variables.values[name])]) == variables.values[name]
        ]
        if fitting:
            best = max(fitting, key=lambda name: (len(variables.values[name]), _rank(name, variables, usual, links)))
            pieces.append(Piece(variables.values[best], best))
        else:
            pieces.append(Piece((words[at],)))
        at += len(pieces[-1].words)
    return pieces


def _rank(name: str, variables: Variables, usual: Sequence[str], links: bool) -> tuple[bool, bool, bool]:
    return name not in variables.built_in, links and bool(_FOR_LINKING.search(name)), name in usual
