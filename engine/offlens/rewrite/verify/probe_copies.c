/* Stands between a port and CUDA's or HIP's runtime, by the linker's `--wrap`, and tells the probes of each copy.
 * It is compiled with PREFIX set to `cuda` or `hip`. */
#include "probe.h"

#include <stdint.h>
#include <stdlib.h>

#define JOINED(kind, prefix, name) kind##prefix##name
#define NAMED(kind, prefix, name) JOINED(kind, prefix, name)
#define REAL(name) NAMED(__real_, PREFIX, name)
#define WRAPPED(name) NAMED(__wrap_, PREFIX, name)
#define PLAIN(name) NAMED(, PREFIX, name)

int REAL(Malloc)(void **memory, size_t bytes);
int REAL(Free)(void *memory);
int REAL(Memcpy)(void *to, const void *from, size_t bytes, int kind);
int PLAIN(DeviceSynchronize)(void);

static struct allocation {
  uintptr_t begin;
  size_t bytes;
  struct allocation *next;
} *allocations;

/* The start of the GPU takes a fifth of a second, and belongs to no loop. */
void offlens_probe_start_device(void) { REAL(Free)(NULL); }

int WRAPPED(Malloc)(void **memory, size_t bytes) {
  const int status = REAL(Malloc)(memory, bytes);
  struct allocation *made = status ? NULL : malloc(sizeof *made);
  if (made) *made = (struct allocation){(uintptr_t)*memory, bytes, allocations}, allocations = made;
  return status;
}

int WRAPPED(Free)(void *memory) {
  struct allocation **link = &allocations, *found;
  while (*link && (*link)->begin != (uintptr_t)memory) link = &(*link)->next;
  if ((found = *link) != NULL) *link = found->next, free(found);
  return REAL(Free)(memory);
}

static int is_on_device(const void *address) {
  for (const struct allocation *one = allocations; one; one = one->next)
    if ((uintptr_t)address - one->begin < one->bytes) return 1;
  return 0;
}

/* It waits before and after, so that a copy's time holds no kernel's, and no kernel's holds a copy's. */
int WRAPPED(Memcpy)(void *to, const void *from, size_t bytes, int kind) {
  int status = PLAIN(DeviceSynchronize)();
  const double started_s = offlens_probe_now_s();
  if (!status) status = REAL(Memcpy)(to, from, bytes, kind);
  if (!status) status = PLAIN(DeviceSynchronize)();
  if (is_on_device(to) != is_on_device(from))
    offlens_probe_copied(is_on_device(to), (long)bytes, offlens_probe_now_s() - started_s);
  return status;
}
