"""Changes the functions that a kernel calls, so that it needs no copy of them."""
