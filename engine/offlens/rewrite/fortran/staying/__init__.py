"""Arrays that stay on the device from one kernel to the next.

A `target data` region holds an array over a stretch of statements, with all that they call. In it, a host statement
that may touch the array has an update before it, and after it if it writes. Where that cannot be written, or something
is unknown, the region ends. Kernels outside a region copy their own data.

    paths.py      which names may be the same array; `variables.py` reads and spells them
    finding.py    what each statement does by itself; `targets.py` and `calls.py` say what it may call
    steps.py      between which statements lines can go
    effects.py    what each step does, with all that it holds and calls
    regions.py    chooses the stretches, and `directions.py` what each copies
    updates.py    places the updates in them, and `pruning.py` drops those that others make needless
    writing.py    writes both, with `naming.py` and `movers.py`
"""
