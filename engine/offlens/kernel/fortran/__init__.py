"""The front end for Fortran."""
