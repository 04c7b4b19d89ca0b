"""Decides where the arrays of kernels lie, and edits the host's code to match."""
