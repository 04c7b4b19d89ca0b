"""A model's numbers for one device, before they are put into a Projection with its sentences."""

from dataclasses import dataclass

from offlens.model.costing import Costs
from offlens.model.figures import LoopFigures
from offlens.model.kernel_results import KernelResult, RunResult
from offlens.model.options import ModelOptions
from offlens.model.projection import ProgramResult
from offlens_devices import Device


@dataclass(frozen=True)
class Evaluation:
    device: Device
    options: ModelOptions
    costs: Costs
    settled: Costs | None  # without the regions that are only assumed to be parallel, if there are any
    loops: LoopFigures
    program: ProgramResult
    kernels: tuple[KernelResult, ...] | None
    kernel_run: RunResult | None
