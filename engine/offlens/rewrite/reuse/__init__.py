"""Keeps the data of several kernels on the device, and hands it back wherever the host may need it."""
