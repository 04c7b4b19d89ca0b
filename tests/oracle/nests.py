"""Random loop nests, and inputs for them."""

import random
from dataclasses import dataclass

LONGEST = 9  # of the inputs that bound loops
KEYS = 2 * LONGEST + 2  # elements of `keys`, whose values are below that too


@dataclass(frozen=True)
class Input:
    """`p` and `q` point into one of the arrays, at an offset."""

    n: int
    m: int
    k: int
    p: tuple[str, int]
    q: tuple[str, int]
    keys: tuple[int, ...]


@dataclass(frozen=True)
class Statement:
    """`target operator= reads`, where `condition` holds. All are expressions in both C and Python."""

    label: str
    target: str
    operator: str
    reads: tuple[str, ...]
    condition: str


@dataclass(frozen=True)
class Loop:
    label: str
    counter: str
    first: str
    end: str
    step: int
    body: tuple
    test: str  # as C spells `counter < end`; optimisers order the blocks by it

    @property
    def inner(self):
        return [part for part in self.body if isinstance(part, Loop)]


def random_input(rng, may_alias=True):
    def pointer(usual):
        if not may_alias or rng.random() < 0.6:
            return usual, 0
        return rng.choice("abcd"), rng.choice((0, 0, 1, -1, 3, 40))

    keys = rng.sample(range(KEYS), KEYS)
    if rng.random() < 0.4:
        keys[rng.randrange(LONGEST)] = keys[rng.randrange(LONGEST)]
    sizes = rng.randint(2, LONGEST), rng.randint(1, LONGEST), rng.choice((0, 1, 2, -1, LONGEST))
    return Input(*sizes, pointer("c"), pointer("d"), tuple(keys))


def _subscript(rng, counters):
    i, j = counters[0], counters[-1]
    forms = [i, i, j, f"{i} + {rng.randint(-2, 2)}", f"2 * {j} + {rng.randint(0, 3)}", f"n - {i}", f"{j} + k"]
    forms += [f"{i} * k", f"keys[{j}]", f"keys[{i}] + {rng.randint(0, 1)}", str(rng.randint(0, 2)), f"{i} % 3"]
    if i != j:
        row = rng.choice(("m", "m", "m", "n", "k", "10", "4", "n * m", "2 * m"))
        forms += [f"{i} * {row} + {j}"] * 8
        forms += [f"{j} * {row} + {i}", f"({i} + 1) * {row} + {j} - 1", f"{i} + {j}", f"({i} * n + {j}) * m + k"]
    return rng.choice(forms)


def _grid_element(rng, counters):
    i, j = counters[0], counters[-1]
    row, column = rng.choice((i, i, i, i, j, f"{i} + 1", "0")), rng.choice((j, j, j, i, f"{j} + 1", f"keys[{j}]"))
    return f"g[{row}][{column}]"


def _statement(rng, label, counters, usual):
    def place(arrays):
        chance = rng.random()
        if chance < 0.12:
            return rng.choice("st")
        if chance < 0.22:
            return _grid_element(rng, counters)
        return f"{rng.choice(arrays)}[{usual if rng.random() < 0.5 else _subscript(rng, counters)}]"

    conditions = (f"{counters[-1]} % 2 == 0", f"keys[{counters[0]}] > 9", f"{counters[0]} == 1", "k > 0")
    reads = tuple(place("abpqeeee") for _ in range(rng.randint(0, 2)))
    operator = rng.choice(("", "", "", "+", "+", "*"))
    return Statement(label, place("abp"), operator, reads, rng.choice(conditions) if rng.random() < 0.25 else "")


def _loop(rng, label, counters, body):
    is_inner = len(counters) > 1
    end = rng.choice(("m", "m", "n", "4", "i", "keys[i + 1] % 5") if is_inner else ("n", "n", "7"))
    step = rng.choice((1, 1, 1, 2, -1))
    tests = ["<", "<", "<= -1 +"]
    if step == 1 and end in ("m", "n", "4", "7"):
        tests.append("!=")
    return Loop(label, counters[-1], rng.choice(("0", "0", "1")), end, step, tuple(body), rng.choice(tests))


def _statements(rng, label, counters, count):
    usual = _subscript(rng, counters)
    return [_statement(rng, f"{label}.{number}", counters, usual) for number in range(count)]


def _plain_loop(rng, label, counters):
    return _loop(rng, label, counters, _statements(rng, label, counters, rng.choice((1, 1, 2, 3))))


def _with_temporary(rng, label):
    """One inner loop fills `w` and another reads it, perhaps beyond what was filled or for some inputs only."""
    fill = Statement(f"{label}_0.0", "w[j]", "", (), rng.choice(("", "", "", "k > 0")))
    use = Statement(f"{label}_1.0", "a[i * 10 + j]", "", (rng.choice(("w[j]", "w[j]", "w[0]", "w[j + k]")),), "")
    filling = Loop(f"{label}_0", "j", "0", rng.choice(("m", "m", "4")), 1, (fill,), "<")
    return _loop(rng, label, "i", [filling, Loop(f"{label}_1", "j", "0", rng.choice("mmn"), 1, (use,), "<")])


def _with_sum(rng, label):
    """`s` is summed, and for some inputs used in another way too."""
    total = Statement(f"{label}.0", "s", "+", (), "")
    target, operator, reads = rng.choice((("a[i]", "", ("s",)), ("s", "*", ()), ("s", "", ()), ("s", "+", ())))
    return _loop(rng, label, "i", [total, Statement(f"{label}.1", target, operator, reads, "k > 0")])


def random_nest(rng, label):
    chance = rng.random()
    if chance < 0.06:
        return _with_temporary(rng, label)
    if chance < 0.1:
        return _with_sum(rng, label)
    if chance < 0.5:
        return _plain_loop(rng, label, "i")
    body = _statements(rng, label, "i", rng.choice((0, 0, 1)))
    for number in range(rng.choice((1, 1, 1, 2))):
        body.insert(rng.randint(0, len(body)), _plain_loop(rng, f"{label}_{number}", "ij"))
    return _loop(rng, label, "i", body)


def generate(seed, count, may_alias=True):
    """Returns nests, each with the input that it is run for."""
    rng = random.Random(seed)
    return [(random_nest(rng, f"n{number}"), random_input(rng, may_alias)) for number in range(count)]
