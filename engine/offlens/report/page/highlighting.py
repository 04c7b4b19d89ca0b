"""Source text as lines of HTML. Pygments escapes it, and `page.css` colours its classes."""

from collections.abc import Iterable, Iterator

import pygments
from pygments.filters import TokenMergeFilter
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import CppLexer, DiffLexer
from pygments.token import STANDARD_TYPES, Comment, Generic, Keyword, Literal, Name, Text, _TokenType

from offlens.common.source_text import printable_source

_COLOURED = {Comment, Generic, Keyword, Literal, Name.Function}


def _coloured(tokens: Iterable[tuple[_TokenType, str]]) -> Iterator[tuple[_TokenType, str]]:
    """Elements for the other tokens would make the page several times larger."""
    coloured = {kind for kind in STANDARD_TYPES if not _COLOURED.isdisjoint(kind.split())}
    return ((kind if kind in coloured else Text, text) for kind, text in tokens)


def _lines(text: str, lexer: Lexer) -> list[str]:
    tokens = TokenMergeFilter().filter(lexer, _coloured(lexer.get_tokens(text)))
    return pygments.format(tokens, HtmlFormatter(nowrap=True)).split("\n")[:-1]


def source_lines(source: bytes) -> list[str]:
    return _lines(printable_source(source), CppLexer(stripnl=False))


def diff_lines(diff: str) -> list[str]:
    return _lines(diff, DiffLexer())
