"""The few functions of libclang that its Python binding leaves out."""

import ctypes
from functools import cache
from typing import Any

from clang import cindex

_INTEGER, _FLOAT = 1, 2
_UNARY = (None, "x++", "x--", "++", "--", "&", "*", "+", "-", "~", "!", "__real", "__imag", "__extension__")


@cache
def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = cindex.conf.lib[f"clang_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


def unary_operator(cursor: cindex.Cursor) -> str:
    number: int = _function("getCursorUnaryOperatorKind", ctypes.c_int, cindex.Cursor)(cursor)
    return (_UNARY[number] if number < len(_UNARY) else None) or ""


def constant(cursor: cindex.Cursor) -> int | float | None:
    """The value of an expression or of a variable's initialiser, if the compiler can work it out."""
    result = _function("Cursor_Evaluate", ctypes.c_void_p, cindex.Cursor)(cursor)
    if not result:
        return None

    def ask(name: str, kind: Any) -> Any:
        return _function(f"EvalResult_{name}", kind, ctypes.c_void_p)(result)

    kind, value = ask("getKind", ctypes.c_int), None
    if kind == _INTEGER:
        unsigned = ask("isUnsignedInt", ctypes.c_uint)
        value = ask("getAsUnsigned", ctypes.c_ulonglong) if unsigned else ask("getAsLongLong", ctypes.c_longlong)
    elif kind == _FLOAT:
        value = ask("getAsDouble", ctypes.c_double)
    ask("dispose", None)
    return value


def initialiser(cursor: cindex.Cursor) -> cindex.Cursor | None:
    found = _function("Cursor_getVarDeclInitializer", cindex.Cursor, cindex.Cursor)(cursor)
    return cindex.Cursor.from_cursor_result(found, cursor)


def has_global_storage(cursor: cindex.Cursor) -> bool:
    return bool(_function("Cursor_hasVarDeclGlobalStorage", ctypes.c_int, cindex.Cursor)(cursor) == 1)


def is_virtual_call(cursor: cindex.Cursor) -> bool:
    return bool(_function("Cursor_isDynamicCall", ctypes.c_int, cindex.Cursor)(cursor))


def spelled_at(location: cindex.SourceLocation) -> tuple[int, int]:
    """Where a token was written, which may be in a macro's definition: a number for the file, and an offset."""
    file, offset = ctypes.c_void_p(), ctypes.c_uint()
    locate = _function("getSpellingLocation", None, cindex.SourceLocation, *[ctypes.c_void_p] * 4)
    locate(location, ctypes.byref(file), None, None, ctypes.byref(offset))
    return file.value or 0, offset.value
