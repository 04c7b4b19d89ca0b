"""Offload modeling for C and C++ loops. The supported interfaces are the `offlens` command and `offlens.api`."""

__version__ = "0.1.0"
