"""The user's choices that shape a projection once the kernels are planned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelOptions:
    transfers: bool = True
    reuse: bool = True
    hide_launch_tax: bool = False
    single_transfer: bool = False
    hide_transfer_tax: bool = False
    cpu_scale: float = 1.0
    check_profitability: bool = True
    enforce: bool = False
    selection: frozenset[int] | None = None  # the only loops that may be offloaded
    threshold_s: float = 0.0
