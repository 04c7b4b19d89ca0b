"""Builds a port in a scratch copy, runs it beside the original, and compares."""
