"""What `--verify` takes for the same output, and what for a wrong result."""

import numpy as np
import pytest

from offlens.rewrite.promise import Promise
from offlens.rewrite.verify.binaries import binary_difference
from offlens.rewrite.verify.texts import Findings, text_difference
from offlens.rewrite.verify.verification import Traffic, excess_over

ENERGY = "Final energy = 2.025075e+05\n"
SAME = {  # the original, the port, and the original's other runs
    "last digit": ("sum 0.333333", "sum 0.333334"),
    "a timing": ("n 5 took 0.51 s", "n 5 took 0.07 s", "n 5 took 0.49 s"),
    "a timing that came out the same": ("0.02", "0.31", "0.02", "2.73"),
    "a rate from a coarse timer": ("Mop/s = 1234.567", "Mop/s = 77.1", "Mop/s = 1234.567", "Mop/s = 3.5"),
    "a date": ("on Fri Jan 1", "on Sat Jan 2", "on Fri Jan 1", "on Thu Nov 27"),
    "a residual": ("residual 1.1e-16", "residual 4.4e-16"),
    "one that vanishes": ("residual 0", "residual 2.2e-16"),
    "one without a name": ("1.1e-16", "4.4e-16"),
    "one in a table": ("step ||r||\n1 1.38e-13", "step ||r||\n1 1.07e-13"),
    "beside large numbers": (f"{ENERGY}TotalAbsDiff = 8.6e-10", f"{ENERGY}TotalAbsDiff = 1.9e-09"),
    "progress by the clock": ("at 3\nat 7\nsum 1.5", "at 9\nsum 1.5", "at 2\nat 5\nat 8\nsum 1.5"),
    "a sum that threads share": ("sum 1.00000012", "sum 1.00000031", "sum 1.00000017"),
}
WRONG = {
    "a result": ("sum 47.18", "sum 0.00", "sum 47.18", "sum 47.18"),
    "a count": ("12 steps", "13 steps", "12 steps", "12 steps"),
    "beside a timing": ("sum 4.5 in 0.51 s", "sum 4.9 in 0.07 s", "sum 4.5 in 0.49 s", "sum 4.5 in 3.2 s"),
    "simulated time": ("time = 0.25", "time = 0.31", "time = 0.25", "time = 0.25"),
    "a residual that has not converged": ("residual 1.1e-16", "residual 3.0e-07"),
    "the same beside large numbers": (f"{ENERGY}MaxAbsDiff = 7e-11", f"{ENERGY}MaxAbsDiff = 2e-05"),
    "small units": ("charge 1.6e-19", "charge 3.2e-19"),
    "a small result": ("mass 3.1e-12", "mass 5.2e-12"),
    "not a number": ("residual 1.1e-16", "residual nan"),
    "a sum that threads share": ("sum 1.00000012", "sum 1.25000031", "sum 1.00000017", "sum 1.00000011"),
    "a run with a time limit": ("sum 1.234567", "sum 7.654321", "sum 1.234567", "sum 0.500000"),
    "a missing line": ("a 1\nb 2", "a 1", "a 1\nb 2", "a 1\nb 2"),
}


def difference(expected, found, *others):
    return text_difference(expected.encode(), found.encode(), [text.encode() for text in others], 1e-9, Findings())


@pytest.mark.parametrize("runs", SAME.values(), ids=SAME)
def test_text_that_agrees(runs):
    assert difference(*runs) is None


@pytest.mark.parametrize("runs", WRONG.values(), ids=WRONG)
def test_text_that_is_wrong(runs):
    assert "where the original has" in difference(*runs)


@pytest.mark.parametrize(("kind", "slight", "gross"), [(np.float64, 1e-12, 1e-6), (np.float32, 1e-6, 1e-2)])
@pytest.mark.parametrize("header", [b"", b"\x07\0\0\0", b"P5\n\0\n"])
@pytest.mark.parametrize("at", [40, 41])
def test_a_file_of_numbers_is_compared_within_the_tolerance(kind, slight, gross, header, at):
    numbers = np.linspace(0.5, 3, 200, dtype=kind)

    def with_error(error):
        changed = numbers.copy()
        changed[at] *= 1 + error
        return binary_difference(header + numbers.tobytes(), header + changed.tobytes(), [], None)

    assert with_error(slight) is None and "differs" in with_error(gross)


def test_a_file_of_integers_is_compared_exactly():
    counts = np.arange(1000, 1200, dtype=np.int32)
    changed = counts + (counts == 1100).astype(np.int32)
    assert "differs" in binary_difference(counts.tobytes(), changed.tobytes(), [], None)


@pytest.mark.parametrize(("moved_bytes", "fails"), [(25_000_000, False), (50_000_000, True), (None, False)])
def test_several_times_the_promised_bytes_fail(moved_bytes, fails):
    promise = Promise("A100", None, 9, None, 1, 0.1, 1, to_device_bytes=10_000_000, from_device_bytes=0, launches=5)
    assert any(excess_over(promise, Traffic(5, moved_bytes, 0))) == fails
    assert not any(excess_over(None, Traffic(5, moved_bytes, 0)))
