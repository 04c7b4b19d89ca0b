"""The page's data as JSON."""

import msgspec
import numpy as np

from offlens.report.page.recording import Recorded


def as_json(value: object) -> bytes:
    """NaN becomes null, and a Recorded number `{"formula": NODE}`."""
    return msgspec.json.encode(value, enc_hook=_builtin)


def _builtin(value: object) -> object:
    match value:
        case Recorded():
            return {"formula": value.node}
        case np.ndarray() | np.generic():
            return value.tolist()
    raise NotImplementedError(type(value))
