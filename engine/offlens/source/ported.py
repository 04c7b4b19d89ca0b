"""The comment by which a kernel is known for the port of a loop."""

import re

from offlens.common.files import digest_of
from offlens.measured.profile import Loop

_MARK = re.compile(r"// Ported from .* \(offlens (\w{8})\)")


def key_of(loop: Loop) -> str:
    return digest_of(loop.position, loop.column, loop.fingerprint)[:8]


def remark_of(loop: Loop) -> str:
    return f"Ported from {loop.position} (offlens {key_of(loop)})."


def mark_of(loop: Loop) -> str:
    return f"// {remark_of(loop)}"


def keys_in(text: str) -> list[str]:
    return _MARK.findall(text)
