"""`use mpi` for flang, which cannot read the module of an MPI that gfortran built. Its `mpif.h` will do instead."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

from offlens.common.source_text import read_source


def source(folders: Sequence[str]) -> str | None:
    """Returns a module `mpi` for the MPI in these folders, or None if there is none that gfortran built.

    Its procedures have no interfaces. They are those of `mpif.h`, which the real module calls too.
    """
    header, module = (_first(folders, name) for name in ("mpif.h", "mpi.mod"))
    if header is None or module is None:
        return None
    try:
        described = gzip.decompress(module.read_bytes()).decode(errors="replace")
    except (OSError, EOFError):
        return None
    procedures = set(
        re.findall(r"'(mpi_\w+)'\s+'\w*'\s+'\w*'\s+\d+\s+\(\s*\(\s*PROCEDURE\s[^()]*\bSUBROUTINE", described)
    )
    headers = "\n".join(read_source(str(path)) for path in header.parent.glob("mpif*.h"))
    declared = set(re.findall(r"\w+", re.sub(r"(?m)^[cC*].*|!.*", "", headers).lower()))
    lines = ["module mpi", f"include '{header.name}'", *(f"external {name}" for name in sorted(procedures - declared))]
    return "".join(f"      {line}\n" for line in (*lines, "end module"))


def _first(folders: Sequence[str], name: str) -> Path | None:
    return next((path for folder in folders if (path := Path(folder, name)).is_file()), None)
