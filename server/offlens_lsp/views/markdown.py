"""Keeps the user's names and paths from being read as Markdown."""

import re

_WORD = re.compile(r"(?:`[^`]+`|[^\s`])+|`")
_SPAN = re.compile(r"`[^`]+`")
_ACTIVE = re.compile(r"[][<>*_\\|&~$@#`]|:/|www\.|mailto:|xmpp:", re.IGNORECASE)


def code(text: str) -> str:
    """Returns the text as a code span, in which nothing is a link, an image or a command."""
    shown = " ".join(text.replace("`", "'").split())
    return f"`{shown}`" if shown else ""


def prose(sentence: str) -> str:
    """Returns a sentence of the engine's with each word that could be read as Markdown in a code span."""

    def inert(found: re.Match[str]) -> str:
        word = found[0]
        if _ACTIVE.search(_SPAN.sub("", word)) or "``" in word:
            return f" {code(word.replace('`', ''))} "
        return word

    return " ".join(_WORD.sub(inert, " ".join(sentence.split())).split())
