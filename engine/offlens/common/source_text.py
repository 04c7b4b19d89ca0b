"""The user's sources as text. They are taken as UTF-8, and no other encoding is guessed."""

import re
from pathlib import Path

STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `decoded` keeps one that is not UTF-8, and as Python does in a path


def decoded(data: bytes) -> str:
    """The one way from a source's bytes to text. `encoded` gives back every byte, whatever the file's encoding was."""
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def with_plain_lines(text: str) -> str:
    """Returns the text without a byte order mark, and with a line feed wherever compilers end a line."""
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").replace("\r", "\n")


def printable_source(data: bytes) -> str:
    """Returns text to search, show or store, with plain lines and with U+FFFD for each byte that is not UTF-8."""
    return STRAY_BYTE.sub("\N{REPLACEMENT CHARACTER}", with_plain_lines(decoded(data)))


def read_source(file: str | Path) -> str:
    return printable_source(Path(file).read_bytes())
