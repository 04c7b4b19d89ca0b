"""Ports of Fortran: directives of OpenMP target on loops that stay as they are."""
