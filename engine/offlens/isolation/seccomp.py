"""Linux's seccomp notifications: a process waits in chosen system calls until another one has answered them.

They need no privilege and no namespace, and hold for static programs and all children alike.
"""

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import platform
import select
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

IS_ARM = platform.machine() == "aarch64"
ARCHITECTURE = 0xC00000B7 if IS_ARM else 0xC000003E
_SECCOMP, _READ_MEMORY, _WRITE_MEMORY, _PRCTL = (277, 270, 271, 167) if IS_ARM else (317, 310, 311, 157)
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 36, 38
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER, _WAIT_THROUGH_SIGNALS = 1, 4, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE, _AT_NUMBER, _WAKE_ON_SAME_CORE = 1, 1, 1
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
_NOTIFICATION, _RESPONSE = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_PAGE_BYTES = 4096

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long
_libc.syscall.argtypes = [ctypes.c_long] + [ctypes.c_ulong] * 6
_Span = ctypes.c_ulong * 2


class Unreadable(Exception):
    """The system does not let offlens look into the process."""


def system_call(number: int, *arguments: int) -> int:
    result: int = _libc.syscall(number, *arguments, *(0,) * (6 - len(arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@dataclass(frozen=True)
class Rule:
    """A call that is handed over, unless one of its arguments exempts it. Only their lower 32 bits count."""

    number: int
    unless_any_bit: Mapping[int, int] = field(default_factory=dict)  # by the argument's position
    unless_equal: Mapping[int, int] = field(default_factory=dict)


def filter_program(rules: Iterable[Rule], refused: Iterable[int], first_unknown: int) -> bytes:
    """Returns the filter as BPF.

    Refused and unknown calls fail as on an older kernel, and those of another architecture are handed over.
    """
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURE), (_RETURN, 0, 0, _NOTIFY), (_LOAD, 0, 0, 0)]
    steps += [(_IF_AT_LEAST, 0, 1, first_unknown), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for number in refused:
        steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for rule in rules:
        body = [(_RETURN, 0, 0, _NOTIFY)]
        for test, values in ((_IF_ANY_BIT, rule.unless_any_bit), (_IF_EQUAL, rule.unless_equal)):
            for position, value in values.items():
                body[:0] = [(_LOAD, 0, 0, 16 + 8 * position), (test, 0, 1, value & 0xFFFFFFFF), (_RETURN, 0, 0, _ALLOW)]
        steps += [(_IF_EQUAL, 0, len(body), rule.number), *body]
    steps.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *step) for step in steps)


def install(program: bytes) -> int:
    """Puts the calling thread and all that it starts under the filter. Returns the listener's descriptor."""
    steps = ctypes.create_string_buffer(program)
    header = _Span(len(program) // 8, ctypes.addressof(steps))
    flags = _NEW_LISTENER | _KEEP_SPECULATION  # older kernels would otherwise slow the program down
    system_call(_PRCTL, _SET_NO_NEW_PRIVILEGES, 1)
    with contextlib.suppress(OSError):  # Linux 5.19 brought this flag
        return system_call(_SECCOMP, _SET_FILTER, flags | _WAIT_THROUGH_SIGNALS, ctypes.addressof(header))
    return system_call(_SECCOMP, _SET_FILTER, flags, ctypes.addressof(header))


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """Makes orphans our children meanwhile, since many systems let a process read only its descendants' memory."""
    system_call(_PRCTL, _SET_CHILD_SUBREAPER, 1)
    try:
        yield
    finally:
        system_call(_PRCTL, _SET_CHILD_SUBREAPER, 0)


@functools.cache
def why_unavailable() -> str:
    """Returns what keeps this system from isolating a run, or nothing."""
    try:
        with ThreadPoolExecutor(1) as thread:  # the filter ends with it
            listener = thread.submit(install, filter_program((), (), 1 << 30)).result()
    except OSError as error:
        if error.errno == errno.EBUSY:
            return "another program already receives the system calls of this one, through seccomp"
        return f"this system refuses seccomp's notifications ({error.strerror}), which take Linux 5.9 or later"
    if not _can_give_descriptors(listener):
        return f"this is Linux {platform.release()}, and it takes 5.9 or later"
    if not _can_read_children():
        return (
            "this system does not let offlens read the memory of a program that it starts. Either "
            "kernel.yama.ptrace_scope is above 1, or a container forbids process_vm_readv"
        )
    return ""


def _can_give_descriptors(listener: int) -> bool:
    """Whether the kernel can give a caller a descriptor, and so says that none waits. Closes the listener."""
    try:
        _add_descriptor(listener, 0, listener, 0, 0, 0)
    except OSError as error:
        return error.errno == errno.ENOENT
    return True


def _can_read_children() -> bool:
    with subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE, env={}) as child:
        try:
            _transfer(_READ_MEMORY, child.pid, ctypes.create_string_buffer(1), 0, 1)
        except Unreadable:
            return False
        except OSError:  # nothing is at that address
            pass
    return True


def _add_descriptor(listener: int, call_id: int, descriptor: int, flags: int, how: int, number: int) -> int:
    request = bytearray(struct.pack("=Q4I", call_id, how, descriptor, number, flags & os.O_CLOEXEC))
    try:
        return int(fcntl.ioctl(listener, _ADD_DESCRIPTOR, request))
    finally:
        os.close(descriptor)


def _transfer(number: int, thread: int, buffer: "ctypes.Array[ctypes.c_char]", address: int, size_bytes: int) -> None:
    here, there = _Span(ctypes.addressof(buffer), size_bytes), _Span(address, size_bytes)
    try:
        system_call(number, thread, ctypes.addressof(here), 1, ctypes.addressof(there), 1)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOSYS):
            raise Unreadable from error
        raise


def wake_quickly(listener: int) -> None:
    with contextlib.suppress(OSError):  # Linux 6.6 brought it
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)


class Notification:
    """One system call, whose thread waits for exactly one answer."""

    def __init__(self, listener: int) -> None:
        """Raises FileNotFoundError if the thread has stopped waiting."""
        fields = _NOTIFICATION.unpack(fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size)))
        self._listener, self._id = listener, fields[0]
        self.thread: int = fields[1]
        self.number: int = fields[3]
        self.is_native: bool = fields[4] == ARCHITECTURE
        self.arguments: tuple[int, ...] = fields[6:]

    def proceed(self) -> None:
        """The kernel carries the call out."""
        self._send(0, 0, _CONTINUE)

    def succeed(self, value: int = 0) -> None:
        self._send(value, 0, 0)

    def fail(self, error_number: int) -> None:
        self._send(0, -error_number, 0)

    def give(self, descriptor: int, flags: int) -> None:
        """The call returns a duplicate of the descriptor, which is closed here."""
        self.succeed(_add_descriptor(self._listener, self._id, descriptor, flags, 0, 0))

    def replace(self, number: int, descriptor: int, flags: int) -> None:
        """The caller's descriptor `number` becomes a duplicate of this one, which is closed here."""
        _add_descriptor(self._listener, self._id, descriptor, flags, _AT_NUMBER, number)

    def _send(self, value: int, error: int, flags: int) -> None:
        with contextlib.suppress(FileNotFoundError):  # the thread was killed or interrupted
            fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._id, value, error, flags))

    def read(self, address: int, size_bytes: int) -> bytes:
        buffer = ctypes.create_string_buffer(size_bytes)
        _transfer(_READ_MEMORY, self.thread, buffer, address, size_bytes)
        return buffer.raw

    def write(self, address: int, data: bytes) -> None:
        _transfer(_WRITE_MEMORY, self.thread, ctypes.create_string_buffer(data), address, len(data))

    def text(self, address: int) -> str:
        """The C string there. It is read a page at a time, since the next page may not exist."""
        data = self.read(address, _PAGE_BYTES - address % _PAGE_BYTES)
        if b"\0" not in data:
            data += self.read(address + len(data), _PAGE_BYTES)
        return os.fsdecode(data.partition(b"\0")[0])


def let_through(listener: int) -> None:
    """Has the kernel carry out every call, until no process is left under the filter."""
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    while poller.poll()[0][1] & select.POLLIN:
        with contextlib.suppress(FileNotFoundError):
            Notification(listener).proceed()


if __name__ == "__main__":
    let_through(int(sys.argv[1]))
