"""The one header that a port adds.

In a template, a line `@name.h` stands for the part of that name. The user's macros are hidden from `@hide` to `@show`.
"""

import re
from collections.abc import Collection
from importlib import resources


def template(name: str) -> str:
    return resources.files(__name__).joinpath(f"{name}.h").read_text(encoding="utf-8")


def header_text(text: str, macros: Collection[str] = ()) -> str:
    """Returns a template with its parts. `macros` are the user's, whose names a vendor's header may use too."""

    def included(found: re.Match[str]) -> str:
        if found[1] == "hide":
            return "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in sorted(macros))
        if found[1] == "show":
            return "".join(f'#pragma pop_macro("{name}")\n' for name in sorted(macros))
        return header_text(template(found[1].removesuffix(".h")))

    return re.sub(r"^@(\S+)\n", included, text, flags=re.MULTILINE)
