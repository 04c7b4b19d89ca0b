"""Integer sets, and the one test of whether two accesses can meet. Only this package uses isl."""
