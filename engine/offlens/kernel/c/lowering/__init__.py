"""Writes standard algorithms and loops over pointers as counted loops, which the walk then reads like any other."""
