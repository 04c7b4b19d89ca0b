"""A program that uses CUDA before it is ported cannot run without a GPU. So it is built for the stand-in too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from offlens.build import cuda
from offlens.common.errors import OfflensError
from offlens.common.progress import Progress
from offlens.rewrite.builds.written import PortBuild
from offlens.rewrite.verify import scratch
from offlens.rewrite.verify.devices import Device, StandIn


def original_for(
    device: Device, build: PortBuild, sources: Sequence[str], folder: Path, progress: Progress
) -> Path | None:
    """Returns the unchanged program, built for the stand-in. None where the user's own executable will do."""
    recipe = build.recipe
    if not isinstance(device, StandIn) or not any(cuda.is_by_nvcc(step.unit) for step in recipe.steps):
        return None
    progress.step(f"verify: building the original for {device.name}")
    steps = tuple(step for step in recipe.steps if Path(step.source).exists())  # without the port's new files
    adapted = replace(device.build_of(replace(recipe, steps=steps)), trees=build.trees)
    try:
        return scratch.build_in(folder / "original", adapted, adapted.changes, sources)
    except OfflensError as error:
        said = str(error).partition("\n")[2]
        raise OfflensError(
            f"There is no GPU, and {device.name} lacks a part of CUDA that your own code uses, so nothing was "
            f"changed. Verify on a machine with a GPU, or port without --verify. The compiler said:\n{said}"
        ) from error
