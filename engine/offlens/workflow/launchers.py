"""Parts a command into what starts an MPI job, and the program."""

import os
import shlex
import shutil
from pathlib import Path

from offlens.build.flags import SOURCE_SUFFIXES
from offlens.common.errors import InputError
from offlens.common.settings import Command

_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun", "jsrun", "ibrun")
_NAME_A_PROGRAM = ("--launcher", "-launcher", "--mpi", "-J", "--job-name", "-p", "--partition", "-bootstrap")


def is_launcher(word: str) -> bool:
    return os.path.basename(word).partition(".")[0] in _LAUNCHERS


def split_launcher(
    command: tuple[str, ...], setting: Command, folders: tuple[Path, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the launcher and the program's own command. A launcher in the command wins over the setting."""
    launcher = tuple(shlex.split(setting)) if isinstance(setting, str) else setting
    if launcher and command[: len(launcher)] == launcher:
        return launcher, command[len(launcher) :]
    if not is_launcher(command[0]):
        return launcher, command
    for at, word in enumerate(command[1:], 1):
        files = [str(folder / word) for folder in folders if (folder / word).is_file()]
        is_program = any(word.endswith(SOURCE_SUFFIXES) or os.access(file, os.X_OK) for file in files)
        is_value = command[at - 1] in _NAME_A_PROGRAM or command[at - 2] in ("--mca", "-mca")
        if word[:1] != "-" and not is_value and (is_program or shutil.which(word)):
            if ":" in command[at:]:
                raise InputError("A job of several programs cannot be analysed. Start them from a script.")
            return command[:at], command[at:]
    raise InputError(f"No word after {command[0]} names a program. Check the path, and build it first.")
