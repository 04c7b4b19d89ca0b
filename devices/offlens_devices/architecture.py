"""The names by which compilers know a GPU: `sm_80`, `gfx90a` or `intel_gpu_pvc`."""

import re
from enum import StrEnum


class Vendor(StrEnum):
    NVIDIA = "NVIDIA"
    AMD = "AMD"
    INTEL = "Intel"


_PATTERNS = {Vendor.NVIDIA: r"sm_[0-9]+", Vendor.AMD: r"gfx[0-9a-f]+", Vendor.INTEL: r"intel_gpu_[a-z0-9_]+"}


def vendor_of(architecture: str) -> Vendor | None:
    """Returns None for a name of another form, and for the empty one of a device whose file gives none."""
    return next((vendor for vendor, pattern in _PATTERNS.items() if re.fullmatch(pattern, architecture)), None)
