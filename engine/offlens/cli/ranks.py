"""offlens itself as the ranks of an MPI job, as in `mpirun -n 4 offlens ...`.

A rank can start MPI only once, and an analysis needs several runs. So the first rank starts a job like its own for each
run, and the others end at once.
"""

import os
import sys

from offlens.common.errors import InputError
from offlens.workflow.launchers import is_launcher

_JOBS = {"OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE", "PMI_RANK": "PMI_SIZE", "SLURM_PROCID": "SLURM_STEP_NUM_TASKS"}


def own_rank() -> tuple[int, int] | None:
    """Returns our MPI rank and the job's size, or None. A batch script or a shell under `srun` is no such job."""
    for rank, size in _JOBS.items():
        numbers = os.environ.get(rank, ""), os.environ.get(size, "")
        if all(map(str.isdecimal, numbers)) and (rank != "SLURM_PROCID" or int(numbers[1]) > 1):
            return int(numbers[0]), int(numbers[1])
    return None


def leave_job(size: int) -> tuple[str, ...]:
    """Takes on the environment and the processors of the job's launcher, and returns its words."""
    import psutil  # slow to load, and seldom needed

    for ancestor in psutil.Process().parents():
        if (words := ancestor.cmdline()) and is_launcher(words[0]) and "srun" not in os.path.basename(words[0]):
            variables = ancestor.environ()
            os.environ.clear()
            os.environ.update(variables)
            os.sched_setaffinity(0, ancestor.cpu_affinity())
            return _without_offlens(words) or (words[0], "-n", str(size))
    if "SLURM_STEP_NUM_TASKS" in os.environ:
        return "srun", "--overlap", f"--ntasks={size}"
    raise InputError("The job's launcher is on another node. Put it after `--`: offlens ... -- mpirun ... PROGRAM.")


def _without_offlens(words: list[str]) -> tuple[str, ...]:
    at = len(words) - len(sys.argv)
    if at < 1 or words[at + 1 :] != sys.argv[1:]:
        return ()
    return tuple(words[: at - 2 if words[at - 1] == "-m" else at])
