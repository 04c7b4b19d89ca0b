"""The formulas that the offline page computes, against NumPy."""

import numpy as np
import pytest

from offlens.report.page.encoding import as_json
from offlens.report.page.recording import ARITHMETIC, CONDITIONS, Formulas, Recording
from workspace import REPOSITORY

VALUES = np.array([0.25, 1.0, 2.5, 3.5, 7.0])


def _operation(name):
    ufunc = getattr(np, name)
    if name.startswith("bitwise"):
        return lambda x: ufunc(x > VALUES, VALUES > 2)
    if name == "invert":
        return lambda x: ufunc(x > VALUES)
    return lambda x: ufunc(VALUES * x) if ufunc.nin == 1 else ufunc(VALUES, x)


def _in_place(x):
    total = VALUES * x
    total += x
    return total


FOLLOWED = {name: _operation(name) for name in sorted(ARITHMETIC | CONDITIONS)} | {
    "infinity": lambda x: np.minimum(np.array([np.inf, -np.inf, 9]), x) > 0,
    "clip": lambda x: np.clip(VALUES, 0.5, x),
    "where": lambda x: np.where(x > VALUES, VALUES, -x),
    "choose": lambda x: np.choose((VALUES / x / 4).astype(int), [VALUES * x, 5]),
    "bincount": lambda x: np.bincount(np.array([2, 0, 2, 2, 0]), VALUES * x, 4),
    "take": lambda x: (VALUES * x)[[3, -1, 0]].sum() + (VALUES * x).item(1),
    "in place": _in_place,
    "presence": lambda x: VALUES * (x or 5),
}
NOT_FOLLOWED = {
    "if": lambda x: VALUES if x > 2 else -VALUES,
    "max": lambda x: max(x, 5),
    "float": lambda x: float(x),
    "another function": lambda x: np.sort(VALUES * x),
    "another ufunc": lambda x: np.tanh(x),
    "a method": lambda x: (VALUES * x).mean(),
    "two dimensions": lambda x: np.ones((2, 2)) * x,
    "into a plain array": lambda x: np.add(VALUES, x, out=VALUES.copy()),
}


@pytest.mark.tools
def test_each_recorded_operation_gives_what_numpy_does_for_another_value(browser):
    recording = Recording(Formulas(), set())
    recorded = {name: formula(recording.parameter("x", 3)) for name, formula in FOLLOWED.items()}
    assert not recording.fixed
    page = browser.new_page()
    page.add_script_tag(path=REPOSITORY / "engine/offlens/report/page/static/formulas.js")
    nodes, wanted = (as_json(value).decode() for value in (recording.formulas.nodes, recorded))
    page.evaluate(f"() => {{ window.computed = calculator({nodes}, {{ x: 3 }}, new Map([['x', 1]]))({wanted}); }}")
    for name, formula in FOLLOWED.items():
        computed = page.evaluate("(name) => (isScalar(computed[name]) ? computed[name] : [...computed[name]])", name)
        assert computed == pytest.approx(np.asarray(formula(1.0), float).tolist()), name
    page.close()


@pytest.mark.parametrize("name", NOT_FOLLOWED)
def test_any_other_operation_gives_the_right_value_and_fixes_its_parameters(name):
    recording = Recording(Formulas(), set())
    recording.parameter("other", 1) * VALUES
    assert np.array_equal(NOT_FOLLOWED[name](recording.parameter("x", 3)), NOT_FOLLOWED[name](3.0))
    assert recording.fixed == {"x"}
