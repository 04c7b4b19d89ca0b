/* Stands between the program and the C library's allocator, and tells the runtime of each block. */
#include "allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static void *announced(void *block, size_t bytes) {
  if (block) on_allocation((uintptr_t)block, bytes);
  return block;
}

EXPORT void *malloc(size_t bytes) { return announced(__libc_malloc(bytes), bytes); }
EXPORT void *memalign(size_t alignment, size_t bytes) { return announced(__libc_memalign(alignment, bytes), bytes); }
EXPORT void *aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }

EXPORT void *calloc(size_t count, size_t size) {
  void *block = announced(__libc_calloc(count, size), count * size);
  if (block) on_zeroing((uintptr_t)block, count * size);
  return block;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t bytes) {
  if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
  void *block = memalign(alignment, bytes);
  if (!block) return ENOMEM;
  *result = block;
  return 0;
}

EXPORT void *realloc(void *block, size_t bytes) {
  if (block) on_release((uintptr_t)block, malloc_usable_size(block));
  return announced(__libc_realloc(block, bytes), bytes);
}

EXPORT void free(void *block) {
  if (block) on_release((uintptr_t)block, malloc_usable_size(block));
  __libc_free(block);
}

/* Destructors do not run when a program leaves this way. */
EXPORT void _exit(int status) {
  on_exit_of_program();
  for (;;) syscall(SYS_exit_group, status);
}
EXPORT void _Exit(int status) { _exit(status); }

__attribute__((constructor)) static void follow_quick_exit(void) { at_quick_exit(on_exit_of_program); }
