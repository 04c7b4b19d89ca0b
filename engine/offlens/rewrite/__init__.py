"""From a loop and its kernel plan to SYCL, OpenMP or CUDA text."""
