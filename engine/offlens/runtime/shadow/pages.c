/* Shadow memory. A page starts with a cell per 8 bytes, and is split when a smaller access reaches it. */
#include "../common/allocator.h"
#include "private.h"

#include <string.h>
#include <sys/mman.h>

enum { TABLE_PAGES = 1 << (32 - PAGE_BITS), CHUNK_BYTES = 4 << 20, MOST_CHUNKS = 1 << 18 };

uintptr_t *directory[1 << 16];
size_t shadow_limit;
static char *chunks[MOST_CHUNKS];
static size_t chunk_count, chunk_used = CHUNK_BYTES;
static Cell *spare[4];

static size_t page_size(int shift) { return (PAGE_BYTES >> shift) * sizeof(Cell); }

static Cell *new_page(int shift) {
  Cell *cells = spare[shift];
  if (cells) return spare[shift] = *(Cell **)cells, memset(cells, 0, page_size(shift));
  if (chunk_used + page_size(shift) > CHUNK_BYTES) {
    if ((chunk_count + 1) * CHUNK_BYTES > shadow_limit || chunk_count == MOST_CHUNKS) return 0;
    chunks[chunk_count++] = resize(0, 0, CHUNK_BYTES);
    chunk_used = 0;
  }
  chunk_used += page_size(shift);
  return (Cell *)(chunks[chunk_count - 1] + chunk_used - page_size(shift));
}

static void release(uintptr_t page) {
  Cell *cells = (Cell *)(page & ~(uintptr_t)3);
  *(Cell **)cells = spare[page & 3];
  spare[page & 3] = cells;
}

static uintptr_t *entry_for(uintptr_t address) {
  uintptr_t **table = &directory[address >> 32 & 0xFFFF];
  if (!*table) *table = resize(0, 0, TABLE_PAGES * sizeof(uintptr_t));
  return &(*table)[(uint32_t)address >> PAGE_BITS];
}

uintptr_t page_for(uintptr_t address, int shift) {
  uintptr_t *entry = entry_for(address), old = *entry;
  if (old && (int)(old & 3) <= shift) return old;
  Cell *cells = new_page(shift);
  if (!cells) return 0;
  for (size_t i = 0; old && i < (size_t)PAGE_BYTES >> shift; i++)
    cells[i] = ((Cell *)(old & ~(uintptr_t)3))[i >> ((old & 3) - shift)];
  if (old) release(old);
  return *entry = (uintptr_t)cells | shift;
}

void wipe_shadow(void) {
  for (size_t i = 0; i < sizeof directory / sizeof *directory; i++)
    if (directory[i]) madvise(directory[i], TABLE_PAGES * sizeof(uintptr_t), MADV_DONTNEED);
  while (chunk_count) munmap(chunks[--chunk_count], CHUNK_BYTES);
  chunk_used = CHUNK_BYTES;
  memset(spare, 0, sizeof spare);
}

/* A new object has no history, whatever lived at its address before. */
void offlens_forget(uintptr_t address, size_t bytes) {
  for (uintptr_t end = address + bytes, stop; address < end; address = stop) {
    stop = MIN(end, (address | (PAGE_BYTES - 1)) + 1);
    uintptr_t *entry = entry_for(address), page = *entry;
    if (page && stop - address == PAGE_BYTES) {
      release(page);
      *entry = 0;
    } else if (page) {
      if (!(page = page_for(address, __builtin_ctzl(address | stop | 8)))) return give_up();
      Cell *cells = (Cell *)(page & ~(uintptr_t)3);
      memset(cells + ((address & (PAGE_BYTES - 1)) >> (page & 3)), 0, ((stop - address) >> (page & 3)) * sizeof(Cell));
    }
  }
}

void on_zeroing(uintptr_t base, size_t bytes) {}

void on_allocation(uintptr_t base, size_t bytes) {
  note_block(base, bytes);
  if (offlens_levels) offlens_forget(base, bytes);
}

/* Only whole pages are dropped, to save memory: the next owner forgets the rest. */
void on_release(uintptr_t base, size_t bytes) {
  uintptr_t first = (base + PAGE_BYTES - 1) & -(uintptr_t)PAGE_BYTES, end = (base + bytes) & -(uintptr_t)PAGE_BYTES;
  drop_block(base);
  if (offlens_levels && first < end) offlens_forget(first, end - first);
}
