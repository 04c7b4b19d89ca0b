"""Kernels that run on a device: timed through an OpenCL layer and counted on the host, or read from a profiler."""
