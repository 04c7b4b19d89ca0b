"""A front end per language turns a loop into a Kernel, or says why there is none."""
