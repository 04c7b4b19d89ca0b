/* Device memory and managed memory: two ranges of addresses that both processes have. No address is used twice. */
#include "stand_in.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct Range {
  char *begin, *unused;
} ranges[3]; /* by Space */
static size_t range_bytes;
static char *window; /* the device's memory at other addresses, through which the host copies */

static struct Allocation {
  char *begin;
  size_t bytes;
} *allocations;
static size_t allocation_count, allocation_room;

static char *shared_range(size_t bytes) {
  return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void on_host_fault(int number, siginfo_t *fault, void *context) {
  static const char message[] = "On " DEVICE_NAME ", the host touched the device's memory.\n";
  (void)context;
  if (space_of(fault->si_addr) == DEVICE_SPACE) (void)!write(STDERR_FILENO, message, sizeof message - 1);
  signal(number, SIG_DFL);
  raise(number);
}

void reserve_spaces(void) {
  char *both = MAP_FAILED;
  for (range_bytes = (size_t)1 << 40; range_bytes >= 1 << 26; range_bytes /= 2) {
    if ((both = shared_range(2 * range_bytes)) == MAP_FAILED) continue;
    if ((window = mremap(both, 0, range_bytes, MREMAP_MAYMOVE)) != MAP_FAILED) break;
    munmap(both, 2 * range_bytes), both = MAP_FAILED;
  }
  if (both == MAP_FAILED) fputs("There is no room for the memory of " DEVICE_NAME ".\n", stderr), abort();
  madvise(both, 2 * range_bytes, MADV_DONTDUMP), madvise(window, range_bytes, MADV_DONTDUMP);
  ranges[DEVICE_SPACE] = (struct Range){both, both};
  ranges[MANAGED_SPACE] = (struct Range){both + range_bytes, both + range_bytes};
  mprotect(both, range_bytes, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_host_fault, .sa_flags = SA_SIGINFO}, 0);
}

void open_device_space(void) { mprotect(ranges[DEVICE_SPACE].begin, range_bytes, PROT_READ | PROT_WRITE); }

enum Space space_of(const void *address) {
  for (enum Space space = DEVICE_SPACE; space <= MANAGED_SPACE; space++)
    if ((uintptr_t)address - (uintptr_t)ranges[space].begin < range_bytes) return space;
  return HOST_SPACE;
}

static char *reachable(const void *address) {
  return space_of(address) == DEVICE_SPACE ? window + ((char *)address - ranges[DEVICE_SPACE].begin) : (char *)address;
}

/* A block whose pages are followed needs room after its end. */
static size_t with_room(size_t bytes) { return (bytes / page_bytes() + 3) * page_bytes(); }

void *take_memory(enum Space space, size_t bytes) {
  struct Range *range = &ranges[space];
  const size_t machine_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page_bytes();
  if (bytes > machine_bytes || with_room(bytes) > range_bytes - (size_t)(range->unused - range->begin)) return 0;
  if (allocation_count == allocation_room) {
    const size_t room = 2 * allocation_room + 256;
    allocations = resize(allocations, allocation_room * sizeof *allocations, room * sizeof *allocations);
    allocation_room = room;
  }
  char *memory = range->unused;
  range->unused += with_room(bytes);
  allocations[allocation_count++] = (struct Allocation){memory, bytes};
  if (space == DEVICE_SPACE) memset(reachable(memory), 0xff, bytes); /* NaN, where nothing was copied in */
  else traffic.shared_blocks++, add_block(memory, bytes, traffic.follows_pages);
  return memory;
}

int give_memory_back(void *memory) {
  for (struct Allocation *found = allocations; found < allocations + allocation_count; found++) {
    if (found->begin != memory) continue;
    remove_block(memory);
    madvise(reachable(memory), with_room(found->bytes), MADV_REMOVE);
    *found = allocations[--allocation_count];
    return 1;
  }
  return 0;
}

char *for_a_copy(const void *address, size_t bytes) {
  if (space_of(address) == HOST_SPACE) return (char *)address;
  for (const struct Allocation *found = allocations; found < allocations + allocation_count; found++) {
    const size_t offset = (uintptr_t)address - (uintptr_t)found->begin;
    if (offset < found->bytes && bytes <= found->bytes - offset) return reachable(address);
  }
  return 0;
}
