"""What functions of the system's libraries do with the pointers that they are given.

A function that is not listed here may do anything with them.
"""

import re
from enum import Enum, auto
from functools import cache

from offlens.ir import library


class Behaviour(Enum):
    UNKNOWN = auto()
    NOTHING = auto()  # touches nothing. An intrinsic may return its first argument
    READS = auto()  # reads through its arguments, and keeps none. It may return a pointer into the first
    WRITES = auto()  # the same, but it may also write
    WRITES_FIRST = auto()  # the same, but it writes only through the first
    PARSES = auto()  # reads the first, and stores a pointer into it through the second
    FORMATS_LIST = auto()  # as WRITES, and reads through the pointers in a `va_list`
    OBJECT = auto()  # a member of a string, a stream or an exception: reads all, and writes the first
    SORTS = auto()  # moves the elements of an array, and calls back with pointers to them
    COPIES = auto()
    ALLOCATES = auto()
    ALLOCATES_THROUGH = auto()  # stores the new pointer through its first argument
    REALLOCATES = auto()
    RELEASES = auto()
    LINKS_TREE = auto()
    LINKS_LIST = auto()
    STARTS_LIST = auto()  # `va_start`
    REGISTERS = auto()  # a function to be called at the program's end
    EXITS = auto()
    SYNCHRONISES = auto()  # as WRITES, and it may wait for another thread
    THROWS = auto()  # its arguments escape, and it may return what has escaped, but it touches nothing


_NAMES = {
    Behaviour.NOTHING: """abort _exit _Exit __assert_fail rand srand random srandom drand48 lrand48 mrand48 srand48 abs
        labs llabs clock sleep usleep getpid getppid getuid sysconf getpagesize toupper tolower isalpha isdigit isalnum
        isspace isupper islower isprint ispunct isxdigit difftime putchar getchar close isatty lseek fsync sched_yield
        __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort __cxa_pure_virtual __cxa_end_catch __cxa_rethrow
        __cxa_free_exception __cxa_bad_cast __cxa_bad_typeid __cxa_throw_bad_array_new_length __cxa_call_unexpected
        _ZSt9terminatev __gxx_personality_v0 __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc
        malloc_usable_size madvise omp_get_wtime omp_get_wtick omp_get_thread_num omp_get_num_threads omp_in_parallel
        omp_get_max_threads omp_get_num_procs omp_set_num_threads omp_set_dynamic omp_get_num_devices MPI_Wtime
        MPI_Wtick MPI_Barrier MPI_Abort MPI_Finalize MPI_Init MPI_Init_thread feenableexcept fesetround""",
    Behaviour.READS: """printf fprintf dprintf puts fputs fputc putc fwrite fwrite_unlocked write pwrite perror fflush
        fopen fopen64 fdopen freopen fclose popen pclose tmpfile fseek fseeko ftell ftello rewind feof ferror clearerr
        fileno fgetc getc ungetc open open64 creat remove rename unlink mkdir access chdir system strlen strnlen strcmp
        strncmp strcasecmp strncasecmp memcmp bcmp strchr strrchr strstr strpbrk memchr strspn strcspn atoi atol atoll
        atof getenv setenv strerror setlocale localtime gmtime ctime asctime nan nanf __dynamic_cast""",
    Behaviour.WRITES_FIRST: """memset bzero sprintf snprintf strcpy strncpy strcat strncat stpcpy fread fread_unlocked
        fgets strftime getcwd gethostname time times mktime uname rand_r erand48 cudaMemset""",
    Behaviour.WRITES: """scanf fscanf sscanf read pread gettimeofday clock_gettime clock_getres timespec_get nanosleep
        getrusage getrlimit setrlimit stat fstat lstat localtime_r gmtime_r ctime_r frexp frexpf modf modff sincos
        sincosf remquo getopt MPI_Comm_rank MPI_Comm_size MPI_Get_count MPI_Get_processor_name MPI_Send MPI_Ssend
        MPI_Recv MPI_Sendrecv MPI_Sendrecv_replace MPI_Bcast MPI_Reduce MPI_Allreduce MPI_Scan MPI_Exscan MPI_Gather
        MPI_Gatherv MPI_Allgather MPI_Allgatherv MPI_Scatter MPI_Scatterv MPI_Alltoall MPI_Alltoallv""",
    Behaviour.PARSES: "strtol strtoll strtoul strtoull strtod strtof strtold strtoimax strtoumax",
    Behaviour.FORMATS_LIST: "vprintf vfprintf vsprintf vsnprintf",
    Behaviour.SORTS: "qsort qsort_r bsearch",
    Behaviour.COPIES: "memcpy memmove mempcpy llvm.va_copy.p0 cudaMemcpy",
    Behaviour.ALLOCATES: "malloc calloc aligned_alloc memalign valloc strdup strndup __cxa_allocate_exception",
    Behaviour.ALLOCATES_THROUGH: "posix_memalign",
    Behaviour.REALLOCATES: "realloc reallocarray",
    Behaviour.RELEASES: "free",
    Behaviour.STARTS_LIST: "llvm.va_start.p0",
    Behaviour.REGISTERS: "atexit __cxa_atexit",
    Behaviour.EXITS: "exit",
    Behaviour.THROWS: "__cxa_throw __cxa_begin_catch __cxa_get_exception_ptr",
}
_BY_NAME = {name: behaviour for behaviour, names in _NAMES.items() for name in names.split()}
_STREAM = r"S[osid]|St\d+basic_(?:[io]?f?stream|ios|filebuf)|St8ios_base|St12__basic_file"
_PATTERNS = (
    (r".*(?:PSt15basic_streambuf|setbuf|register_callback)|_ZNSt15basic_streambuf", Behaviour.UNKNOWN),
    (r"pthread_(?:mutex|cond|barrier|rwlock|spin)_|sem_|omp_\w+_lock$", Behaviour.SYNCHRONISES),
    (r"_Zn[wa]m", Behaviour.ALLOCATES),
    (r"_Zd[la]Pv", Behaviour.RELEASES),
    (r"llvm\.mem(?:cpy|move)", Behaviour.COPIES),
    (r"llvm\.memset", Behaviour.WRITES_FIRST),
    (r"llvm\.(?:threadlocal|va_end|trap|debugtrap|prefetch|eh\.|objectsize|ptr\.annotation)", Behaviour.NOTHING),
    (r"_ZNSaI|_ZNSt6chrono|_ZSt\d+__throw_|_ZNKSt8__detail20_Prime_rehash|_ZNSt6thread20hardware", Behaviour.NOTHING),
    (r"_ZSt\d+_Rb_tree_", Behaviour.LINKS_TREE),
    (r"_ZNSt8__detail15_List_node_base", Behaviour.LINKS_LIST),
    (r"_ZNSi|_ZStrs|_ZSt7getline|_ZNKSt7__cxx1112basic_string\w+4copyE", Behaviour.WRITES),
    (rf"_ZNK?(?:{_STREAM}|St7__cxx11\d+basic_\w*string|St6locale|St5ctype|St13random_device)", Behaviour.OBJECT),
    (r"_ZNK?St\d+(?:\w+_error|exception|bad_\w+|invalid_argument|out_of_range)[CD4]", Behaviour.OBJECT),
    (r"_ZSt(?:ls|pl|4endl|5flush|16__ostream_insert|9use_facet|11_Hash_bytes)", Behaviour.OBJECT),
)
_SPELLINGS = re.compile(r"^__isoc(?:99|23)_|^__(?=\w+_chk$)|_chk$")
_JUMPS = re.compile(r"_*(?:sig)?(?:set|long)jmp|(?:get|set|swap|make)context")
_STANDARD = re.compile(r"_ZN?K?S[tosida]|_ZT[VISTC]|__|llvm\.|pthread_|P?MPI_|ompi_|omp_|std(?:in|out|err)$|opt[a-z]+$")


@cache
def behaviour(symbol: str) -> Behaviour:
    name = _SPELLINGS.sub("", library.plain_name(symbol))
    if name in _BY_NAME:
        return _BY_NAME[name]
    for pattern, found in _PATTERNS:
        if re.match(pattern, name):
            return found
    return Behaviour.NOTHING if library.role(symbol) in ("math", "ignored") else Behaviour.UNKNOWN


def allocator(symbol: str) -> str:
    """Returns the name by which the source calls an allocating function."""
    name = library.plain_name(symbol)
    return {"_Znw": "new", "_Zna": "new[]"}.get(name[:4], name)


def may_throw(symbol: str) -> bool:
    name = library.plain_name(symbol)
    return name.startswith(("_Z", "__cxa_")) and not name.startswith(("_ZNSt6chrono", "_ZNSaI", "_Zd"))


def jumps(symbol: str) -> bool:
    """Whether it is `setjmp`, `longjmp` or the like, with which code leaves the order of the control flow."""
    return bool(_JUMPS.match(library.plain_name(symbol)))


def is_standard(symbol: str) -> bool:
    """Whether the name shows that a function or a variable is the system's."""
    return bool(_STANDARD.match(library.plain_name(symbol)))
