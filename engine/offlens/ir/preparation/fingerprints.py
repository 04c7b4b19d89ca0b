"""Digests of code that change with its meaning, and not with its comments, layout or place in the file."""

from offlens.common.files import digest_of
from offlens.ir.code import THROUGH_POINTER, Code
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.syntax import Block, Module, symbols


def code_by_symbol(module: Module, debug: DebugInfo) -> dict[str, Code]:
    return {function.name: code_of(function.blocks, debug.is_user_function(function)) for function in module.functions}


def code_of(blocks: list[Block], is_user: bool) -> Code:
    """Returns a digest of the blocks and the globals that they name. Of system headers only the names count."""
    instructions = [instruction for block in blocks for instruction in block.instructions]
    with_globals = (instruction.text for instruction in instructions if "@" in instruction.text)
    named = {name for text in with_globals for name in symbols(text) if name[0] == "@"}
    named |= {THROUGH_POINTER for instruction in instructions if instruction.callee.startswith("%")}
    numbers: dict[str, int] = {}
    texts = [instruction.neutral_text(numbers) for instruction in instructions] if is_user else []
    return Code(digest_of(texts), tuple(sorted(named)))
