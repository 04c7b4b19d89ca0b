"""Follows a loop and all that it calls, with variables as symbols, to learn what it touches.

A rule is a function of the `Walker` and of one construct. `statements.py`, `expressions.py` and `library_calls.py`
each end in a table of their rules. A rule has its parts followed through the walker, so none imports those tables.
"""
