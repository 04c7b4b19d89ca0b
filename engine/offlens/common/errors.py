"""Failures that are shown as a message, never as a traceback."""

SEE_ABOVE = "Mend what it reports above."  # an editor puts the command's output in the place of these words


class OfflensError(Exception):
    """The work could not be done. The message says what happened, where, and what to do next."""

    exit_status = 1


class InputError(OfflensError):
    """The call or one of its input files is wrong."""

    exit_status = 2
