"""The purposes for which offlens runs a program."""

from enum import StrEnum


class RunKind(StrEnum):
    """The value is what messages call such a run."""

    SURVEY = "survey"
    COUNTING = "counting run"
    DEPENDENCIES = "dependencies run"
    KERNEL_TIMING = "timing run"
    KERNEL_COUNTING = "counting run of its kernels"
    ORIGINAL = "run of the original"  # which `--verify` compares the port with
    PORT = "run of the port"
