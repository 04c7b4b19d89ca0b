"""Offload modeling for C and C++ loops. The supported interface is the `offlens` command and its JSON."""

__version__ = "0.1.0"
