"""Source text as lines of HTML. Pygments escapes it, and `page.css` colours its classes."""

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import CppLexer, DiffLexer


def _lines(text: str, lexer: Lexer) -> list[str]:
    return pygments.highlight(text, lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]


def source_lines(source: bytes) -> list[str]:
    return _lines(source.decode(errors="replace"), CppLexer(stripnl=False))


def diff_lines(diff: str) -> list[str]:
    return _lines(diff, DiffLexer())
