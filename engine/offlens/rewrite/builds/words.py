"""The words of the user's compile and link commands: which are options, and which of these hold paths."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from offlens.build import flags

_WITH_PATH = ("-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-L", "-J", "-module-dir", "-module")
_SEARCHED_FOR = ("-include", "-imacros")  # their file may lie in any folder of headers
_ABOUT_OUTPUT = ("-o", "-MF", "-MT", "-MQ")
_WITH_VALUE = (*_WITH_PATH, *_ABOUT_OUTPUT, "-D", "-U", "-x", "-l", "-Xlinker", "-Xclang", "-mllvm", "--param")
_LINKERS_OWN_OUTPUT = "--dependency-file"  # which CMake has it write into the build's folder
_SWITCHES_ABOUT_OUTPUT = ("-c", "-MD", "-MMD", "-MP")
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker", "-rdynamic", "-static-lib", "-no-pie")


@dataclass(frozen=True)
class Option:
    """One word, or two as in `-I include`. A file that the command names counts as one too."""

    words: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.words[0]

    @property
    def is_file(self) -> bool:
        return not self.name.startswith("-")

    @property
    def is_for_the_linker(self) -> bool:
        return self.is_file or self.name.startswith(_FOR_THE_LINKER)

    @property
    def is_about_output(self) -> bool:
        is_the_compilers = self.name.startswith(_ABOUT_OUTPUT) or self.name in _SWITCHES_ABOUT_OUTPUT
        return is_the_compilers or self.words[-1].removeprefix("-Wl,").startswith(_LINKERS_OWN_OUTPUT)

    @property
    def changes_meaning(self) -> bool:
        return bool(flags.twin_flags(("cc", *self.words), str))

    def with_path(self, change: Callable[[str], str]) -> "Option":
        """Returns the option with its file or folder changed, if it has one."""
        if self.is_file:
            return Option((change(self.name),))
        prefix = next((prefix for prefix in _WITH_PATH if self.name.startswith(prefix)), None)
        if prefix is None:
            return self
        if len(self.words) == 2:
            return Option((self.name, change(self.words[1])))
        return Option((prefix + change(self.name.removeprefix(prefix)),))

    def moved(self, old_folder: str, new_folder: str) -> "Option":
        """Returns the option for a command that runs in another folder."""

        def from_new_folder(path: str) -> str:
            found = os.path.realpath(os.path.join(old_folder, path))
            is_searched_for = self.name.startswith(_SEARCHED_FOR) and not os.path.exists(found)
            return path if os.path.isabs(path) or is_searched_for else os.path.relpath(found, new_folder)

        return self if old_folder == new_folder else self.with_path(from_new_folder)


def options_of(words: Sequence[str], with_value: Sequence[str] = ()) -> list[Option]:
    """Returns the options among the words that follow a compiler, without those that say what it writes.

    `with_value` are those that take the next word, besides GCC's.
    """

    def grouped(rest: Iterator[str]) -> Iterator[Option]:
        for word in rest:
            yield Option((word, next(rest, "")) if word in _WITH_VALUE or word in with_value else (word,))

    return [option for option in grouped(iter(words)) if not option.is_about_output]


def words_of(options: Sequence[Option]) -> list[str]:
    return [word for option in options for word in option.words]


def after_compiler(arguments: Sequence[str]) -> Sequence[str]:
    """Returns the words that follow the compiler, which a launcher such as ccache may precede."""
    return arguments[arguments.index(flags.compiler_of(arguments)) + 1 :]
