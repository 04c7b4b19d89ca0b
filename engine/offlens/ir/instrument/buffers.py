"""Tells the counting runtime which of the program's data a call of a library reads or writes on the host."""

from offlens.ir import library
from offlens.ir.instrument.editing import Editor
from offlens.ir.text.syntax import Instruction

# For each function: whether it writes, the position of its buffer, and those of the factors of its length in bytes.
_STREAMS: dict[str, tuple[tuple[bool, int, tuple[int, ...]], ...]] = {
    "fwrite fwrite_unlocked": ((False, 0, (1, 2)),),
    "fread fread_unlocked qsort": ((True, 0, (1, 2)),),
    "__fread_chk": ((True, 0, (2, 3)),),
    "write pwrite pwrite64 send gzwrite _ZNSo5writeEPKcl": ((False, 1, (2,)),),
    "read pread pread64 recv gzread __read_chk _ZNSi4readEPcl": ((True, 1, (2,)),),
    "_ZNSt3__113basic_ostreamIcNS_11char_traitsIcEEE5writeEPKcl": ((False, 1, (2,)),),
    "_ZNSt3__113basic_istreamIcNS_11char_traitsIcEEE4readEPcl": ((True, 1, (2,)),),
    "memcmp bcmp": ((False, 0, (2,)), (False, 1, (2,))),
    "__memcpy_chk __memmove_chk": ((False, 1, (2,)), (True, 0, (2,))),
    "__memset_chk": ((True, 0, (2,)),),
}
_BUFFERS = {name: buffers for names, buffers in _STREAMS.items() for name in names.split()}
_WRITES_LIST = {"writev": False, "pwritev": False, "readv": True, "preadv": True}
_WRITES_ARRAY = {"_FortranAioOutputDescriptor": False, "_FortranAioInputDescriptor": True}
_REDUCTIONS = ("reduce", "allreduce", "iallreduce", "scan", "exscan")


def announce_buffers(editor: Editor, call: Instruction) -> None:
    name, operands = library.plain_name(call.callee), call.parts.operands

    def word(position: int) -> str:
        return editor.as_word(call, operands[position])

    def has_types(pointer: int, *integers: int) -> bool:
        """A function of the user's own may have the name of a library's."""
        if max((pointer, *integers)) >= len(operands):
            return False
        return operands[pointer].type == "ptr" and all(operands[at].type in ("i32", "i64") for at in integers)

    for writes, pointer, factors in _BUFFERS.get(name, ()):
        if has_types(pointer, *factors):
            element_bytes = word(factors[1]) if len(factors) > 1 else 1
            editor.call(call, "ol_buffer", word(pointer), word(factors[0]), element_bytes, int(writes))
    if name in _WRITES_LIST and has_types(1, 2):
        editor.call(call, "ol_buffer_list", word(1), word(2), int(_WRITES_LIST[name]))
    if name in _WRITES_ARRAY and has_types(1):
        editor.call(call, "ol_buffer_array", word(1), int(_WRITES_ARRAY[name]))
    for message, writes in zip(library.buffers(call.callee), (False, True), strict=True):
        if message is None or not has_types(message):
            continue
        count = _position_of_count(name.lower().removeprefix("mpi_").removesuffix("_"), message, writes)
        if count is None or count + 1 >= len(operands):
            editor.call(call, "ol_message", word(message), 0, 0, 0, int(writes))
        else:
            is_fortran = operands[count].type == "ptr"
            editor.call(call, "ol_message", word(message), word(count), word(count + 1), int(is_fortran), int(writes))


def _position_of_count(operation: str, pointer: int, writes: bool) -> int | None:
    """Returns where an MPI call has a buffer's count, which its type follows. None if it has a part for each rank."""
    if operation.startswith("alltoall") or ("gather" if writes else "scatter") in operation:
        return None
    return 2 if operation in _REDUCTIONS else pointer + 1
