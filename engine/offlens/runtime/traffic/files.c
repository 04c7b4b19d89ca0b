/* Input and output that the kernel does straight on the program's memory, which may be the device's just then. */
#include "traffic.h"

#include <sys/uio.h>
#include <unistd.h>

#define TAKING_PAGES(Result, name, parameters, data, bytes, ...) \
  EXPORT Result name parameters { \
    NEXT_DEFINITION(name); \
    take_pages(data, bytes); \
    return real(__VA_ARGS__); \
  }

TAKING_PAGES(ssize_t, read, (int file, void *to, size_t bytes), to, bytes, file, to, bytes)
TAKING_PAGES(ssize_t, write, (int file, const void *from, size_t bytes), from, bytes, file, from, bytes)
TAKING_PAGES(ssize_t, pread, (int file, void *to, size_t bytes, off_t at), to, bytes, file, to, bytes, at)
TAKING_PAGES(ssize_t, pwrite, (int file, const void *from, size_t bytes, off_t at), from, bytes, file, from, bytes, at)
TAKING_PAGES(size_t, fread, (void *to, size_t size, size_t n, FILE *file), to, size * n, to, size, n, file)
TAKING_PAGES(size_t, fwrite, (const void *from, size_t size, size_t n, FILE *file), from, size * n, from, size, n, file)

EXPORT ssize_t writev(int file, const struct iovec *parts, int count) {
  NEXT_DEFINITION(writev);
  for (const struct iovec *part = parts; part < parts + count; part++) take_pages(part->iov_base, part->iov_len);
  return real(file, parts, count);
}
