"""Why a loop is not ported."""

import os

from offlens.errors import OfflensError


class Refusal(OfflensError):
    """`outline` says that nothing speaks against running the loop in parallel, so a person could still port it."""

    def __init__(self, file: str, line: int, reason: str, outline: bool = True) -> None:
        super().__init__(f"{os.path.basename(file)}:{line}: {reason}")
        self.file, self.line, self.reason, self.outline = file, line, reason, outline
