"""Failures that are shown as a message, never as a traceback."""

import difflib
from collections.abc import Iterable


class OfflensError(Exception):
    """The work could not be done. The message says what happened, where, and what to do next."""

    exit_status = 1


class InputError(OfflensError):
    """The call or one of its input files is wrong."""

    exit_status = 2


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the choice closest to a misspelt word, or nothing."""
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {spellings[close[0]]}?" if close else ""
