/* Counts what OpenMP target regions ask of libgomp, whether or not it has a device. Link with
 * -Wl,--wrap=GOMP_target_ext. The tallies go to the file in DEVICE_LOG, as those of separate_memory/ do. */
#include <stdio.h>
#include <stdlib.h>

enum { TO = 1, FROM = 2, WITHOUT_IMPLICIT_FLAG = 0x9f, ON_HOST = -2 /* under a false `if` clause */ };
static size_t launches, to_bytes, from_bytes, allocations;

void __real_GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned, void **,
                            void **);

void __wrap_GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **addresses, size_t *sizes,
                            unsigned short *kinds, unsigned flags, void **depend, void **arguments) {
  launches += device != ON_HOST;
  for (size_t at = 0; at < count && device != ON_HOST; ++at) {
    const int kind = kinds[at] & WITHOUT_IMPLICIT_FLAG;
    if (kind > (TO | FROM) || !sizes[at]) continue; /* a pointer, a descriptor, or an argument of the kernel */
    if (kind == TO && kind != (kinds[at] & 0xff)) continue; /* GCC's own constant: the function's name in `assert` */
    ++allocations;
    if (kind & TO) to_bytes += sizes[at];
    if (kind & FROM) from_bytes += sizes[at];
  }
  __real_GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags, depend, arguments);
}

__attribute__((destructor)) static void write_log(void) {
  FILE *file = getenv("DEVICE_LOG") ? fopen(getenv("DEVICE_LOG"), "w") : NULL;
  if (!file) return;
  fprintf(file, "%zu %zu %zu %zu\n", launches, to_bytes, from_bytes, allocations);
  fclose(file);
}
