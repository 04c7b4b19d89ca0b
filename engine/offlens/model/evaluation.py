"""A model's numbers for one device, before they are put into a Projection with its sentences."""

from dataclasses import dataclass

from offlens.model.costing import Costs, Placement
from offlens.model.figures import LoopFigures
from offlens.model.kernel_results import KernelResult, RunResult
from offlens.model.options import ModelOptions
from offlens.model.projection import ProgramResult
from offlens_devices import Device


@dataclass(frozen=True)
class Choice:
    """The regions that a figure of the whole program is for."""

    placement: Placement
    settled: Placement | None  # without those that are only assumed to be parallel, if there are any


@dataclass(frozen=True)
class Evaluation:
    device: Device
    options: ModelOptions
    costs: Costs
    recommended: Choice  # its regions are those of `costs`
    portable: Choice | None  # the best that offlens can port, if some of those need a port by hand
    loops: LoopFigures
    program: ProgramResult
    kernels: tuple[KernelResult, ...] | None
    kernel_run: RunResult | None
