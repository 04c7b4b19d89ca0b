"""Compares what a port printed with the original's, apart from timings, dates and the noise of rounding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest

_NUMBER = r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE][-+]?\d))(?:[eE][-+]?\d{1,4})?|[-+]?\d{1,300}"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]+|\S")
_IS_NUMBER = re.compile(_NUMBER)
_OF_TIME = re.compile(
    r"(?i)time|elapsed|took|wall|clock|date|rate|speed|bandwidth|flop|mop|fom|/s\b|sec|\d\s*[mnuµ]?s\b|\d:\d\d"
)
_OF_ERROR = re.compile(r"(?i)resid|err|diff|norm|\|\||delta|change|drift|imbalance|diverg|\bres\b|\beps")
_FEW_DIGITS = 4  # a timing that is printed with no more may come out the same in two runs
_LINES_FOR_SCALE = 2000
_LARGEST_SCALE = Decimal(10**6)
_SMALLEST_NOISE = Decimal("1e-18")  # what rounding leaves of numbers near 1 is no smaller, unless it is 0
_RUN_TO_RUN_NOISE = Decimal("1e-4")  # relative. Results that vary by less are not timings, and are still compared


@dataclass
class Findings:
    """What a comparison excused. The comparisons of one run add to the same."""

    set_aside: list[str] = field(default_factory=list)  # the original's lines, in which something varies by itself
    has_compared: bool = False  # a number or a file's data
    is_doubtful: bool = False  # something was excused that is neither plainly a timing nor plainly an error's size


def text_difference(
    expected: bytes, found: bytes, others: Sequence[bytes], tolerance: float, findings: Findings
) -> str | None:
    """Returns the first difference that counts, as the end of a sentence.

    `others` are from more runs of the original: none, an ordinary one, or that and one with shifted clocks.
    """
    if expected == found:
        findings.has_compared |= bool(re.search(rb"\d", expected))
        return None
    runs = [text.decode(errors="replace").split("\n") for text in (expected, found, *others)]
    runs = _without_lines_that_come_and_go(runs, findings)
    comparer, heading = _Comparer(runs[0], runs[1], Decimal(tolerance), findings), ""
    aligned = [lines if len(lines) == len(runs[0]) else runs[0] for lines in runs[2:]]
    for number, (one, other, *again) in enumerate(zip_longest(runs[0], runs[1], *aligned, fillvalue=""), 1):
        has_digits = any(map(str.isdigit, one))
        if one == other:
            findings.has_compared |= has_digits
        elif not comparer.agrees(one, other, again, heading):
            return f"line {number} is\n    {other[:200]}\n  where the original has\n    {one[:200]}"
        if not has_digits and any(map(str.isalpha, one)):
            heading = one
    return None


def _shape(line: str) -> str:
    return "".join(_IS_NUMBER.sub("0", line).split())


def _without_lines_that_come_and_go(runs: list[list[str]], findings: Findings) -> list[list[str]]:
    """Leaves out lines, such as one of progress every second, of which two ordinary runs print different numbers."""
    if len(runs) < 3 or len(runs[0]) == len(runs[1]) == len(runs[2]):
        return runs
    first, second = Counter(map(_shape, runs[0])), Counter(map(_shape, runs[2]))
    varying = {shape for shape in first | second if first[shape] != second[shape]}
    findings.set_aside += (line for line in runs[0] if _shape(line) in varying)
    findings.is_doubtful |= bool(varying)
    return [[line for line in lines if _shape(line) not in varying] for lines in runs]


def _is_whole(number: str) -> bool:
    return number.lstrip("+-").isdecimal()


def _digits(number: str) -> int:
    return len(Decimal(number).as_tuple().digits)


class _Comparer:
    def __init__(self, expected: Sequence[str], found: Sequence[str], tolerance: Decimal, findings: Findings) -> None:
        self._tolerance, self._findings = tolerance, findings
        pairs = (
            pair
            for one, other in zip(expected[:_LINES_FOR_SCALE], found, strict=False)
            for pair in zip(_IS_NUMBER.findall(one), _IS_NUMBER.findall(other), strict=False)
        )
        agreed = (abs(Decimal(one)) for one, other in pairs if not _is_whole(one) and self._is_near(one, other))
        self._scale = min(max(agreed, default=Decimal(0)), _LARGEST_SCALE)  # of the program's results

    def agrees(self, one: str, other: str, again: Sequence[str], heading: str) -> bool:
        """`again` is the line in the other runs of the original, and `heading` the last one without numbers."""
        expected, found = _TOKEN.findall(one), _TOKEN.findall(other)
        repeated = [_TOKEN.findall(line) for line in again]
        has_label = sum(map(str.isalpha, _IS_NUMBER.sub("", one))) > 0
        label = one if has_label else heading
        is_of_time = bool(_OF_TIME.search(one) or _OF_TIME.search(heading))
        if len(expected) != len(found):
            is_varying = any(len(tokens) != len(expected) for tokens in repeated)
            return is_varying and self._set_aside(one, is_of_time)
        repeated = [tokens if len(tokens) == len(expected) else expected for tokens in repeated]
        for ours, theirs, *others in zip(expected, found, *repeated, strict=True):
            are_numbers = bool(_IS_NUMBER.fullmatch(ours) and _IS_NUMBER.fullmatch(theirs))
            if ours == theirs or (are_numbers and self._is_near(ours, theirs)):
                self._findings.has_compared |= are_numbers
            elif are_numbers and self._is_rounding(ours, theirs, label):
                continue
            elif _varies(ours, theirs, others, is_of_time):
                self._set_aside(one, is_of_time)
            else:
                return False
        return True

    def _set_aside(self, line: str, is_of_time: bool) -> bool:
        if self._findings.set_aside[-1:] != [line]:
            self._findings.set_aside.append(line)
        self._findings.is_doubtful |= not is_of_time
        return True

    def _is_near(self, one: str, other: str) -> bool:
        """A printed number may also be rounded the other way."""
        if _is_whole(one) and _is_whole(other):
            return int(one) == int(other)
        numbers = Decimal(one), Decimal(other)
        last_digit = min(Decimal(1).scaleb(int(number.as_tuple().exponent)) for number in numbers)
        return abs(numbers[0] - numbers[1]) <= max(last_digit, self._tolerance * max(map(abs, numbers)))

    def _is_rounding(self, one: str, other: str, label: str) -> bool:
        """Whether two numbers differ by no more than rounding leaves, where large numbers cancel."""
        if _is_whole(one) and _is_whole(other):
            return False
        numbers = Decimal(one), Decimal(other)
        difference = abs(numbers[0] - numbers[1])
        if _OF_ERROR.search(label):
            return difference <= self._tolerance * max(Decimal("0.1"), self._scale / 1000)
        may_be_left_of_one = all(not number or abs(number) >= _SMALLEST_NOISE for number in numbers)
        is_within = may_be_left_of_one and difference <= self._tolerance * max(Decimal(1), self._scale) / 10**5
        self._findings.is_doubtful |= is_within
        return is_within


def _varies(ours: str, theirs: str, others: Sequence[str], is_of_time: bool) -> bool:
    """Whether the original's other runs show that a word or number is no result, or that it is no more exact."""
    if not others:
        return False
    plain, *shifted = others
    is_number = bool(_IS_NUMBER.fullmatch(ours))
    if any(token != ours for token in shifted):
        is_coarse = not is_number or _is_whole(ours) or _digits(ours) <= _FEW_DIGITS
        is_far = not is_number or not _IS_NUMBER.fullmatch(shifted[0]) or not _is_slight(ours, shifted[0])
        if is_far and (is_coarse or is_of_time):
            return True
    if plain == ours:
        return False
    if is_number and _IS_NUMBER.fullmatch(plain) and _is_slight(ours, plain):  # as of a sum that threads share
        spread = abs(Decimal(ours) - Decimal(plain))
        return bool(_IS_NUMBER.fullmatch(theirs)) and abs(Decimal(ours) - Decimal(theirs)) <= 100 * spread
    return True


def _is_slight(one: str, other: str) -> bool:
    return abs(Decimal(one) - Decimal(other)) <= _RUN_TO_RUN_NOISE * abs(Decimal(one))
