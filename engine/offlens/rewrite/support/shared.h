#ifndef OFFLENS_SHARED_PART
#define OFFLENS_SHARED_PART
/* ---- Memory that the host and kernels share ----
 *
 * offlens_malloc and its kin, `new (offlens::shared)` and offlens::vector give memory whose pages follow whoever
 * touches them. In a build without kernels, or if the device has no such memory left, they give ordinary memory. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if !defined(__cplusplus)
#define OFFLENS_NOEXCEPT
#elif __cplusplus >= 201103L
#define OFFLENS_NOEXCEPT noexcept
#else
#define OFFLENS_NOEXCEPT throw()
#endif
#ifdef __cplusplus
extern "C" {
#endif

/* Every file that includes this defines these, and the linker keeps one. */
#define OFFLENS_ONCE __attribute__((weak, visibility("default")))

#ifndef OFFLENS_HAS_SPAN
#define OFFLENS_HAS_SPAN
struct offlens_span {
  uintptr_t begin, end;
  int writes;
};
#endif

/* Files with kernels define these. The second waits for running kernels, and does only that with a null pointer. */
OFFLENS_ONCE void *offlens_device_share(size_t bytes);
OFFLENS_ONCE void offlens_device_unshare(void *memory);

/* Functions of the C library that its headers declare only in some dialects. */
int offlens_libc_posix_memalign(void **, size_t, size_t) __asm__("posix_memalign");
void *offlens_libc_aligned_alloc(size_t, size_t) __asm__("aligned_alloc");
void *offlens_libc_memalign(size_t, size_t) __asm__("memalign");
size_t offlens_libc_usable_size(void *) __asm__("malloc_usable_size");
int offlens_libc_yield(void) __asm__("sched_yield");

/* AddressSanitizer sees an overrun only if each block is an allocation of its own. */
#if defined(__SANITIZE_ADDRESS__)
#define OFFLENS_POOLS 0
#else
#define OFFLENS_POOLS 1
#endif

enum {
  OFFLENS_GAP_BYTES = 16,           /* between blocks, so that `end` and `begin - 1` belong to one block only */
  OFFLENS_PAGE_BYTES = 4096,
  OFFLENS_ROW_BYTES = 512,          /* smaller blocks, which the host often reads, share no page with larger ones */
  OFFLENS_LARGE_BYTES = 64 << 10,   /* from here on, a block has pages of its own */
  OFFLENS_HUGE_BYTES = 4 << 20,     /* and from here on, a chunk of its own */
  OFFLENS_CHUNK_BYTES = 64 << 20,   /* the most that is taken from the device ahead of need */
  OFFLENS_SIZE_CLASSES = 8 * 64
};

/* The pool's records are in ordinary memory, so that using them moves no page. */
struct offlens_piece {
  uintptr_t begin;
  size_t capacity, bytes;
  int is_used;
  struct offlens_chunk *chunk;
  struct offlens_piece *next_free;
};

/* One allocation from the device. It is cut into pieces from the front. */
struct offlens_chunk {
  uintptr_t begin, uncut, end;
  struct offlens_piece **pieces; /* by address */
  size_t piece_count, used_count;
  int is_pooled;
  struct offlens_chunk *next_idle;
};

struct offlens_pool {
  int lock;
  struct offlens_chunk **chunks; /* by address */
  size_t chunk_count, held_bytes, used_bytes, peak_bytes;
  struct offlens_chunk *open[3]; /* those that small blocks, rows and large blocks are cut from */
  struct offlens_piece *free_pieces[OFFLENS_SIZE_CLASSES];
  void *delete_probe; /* see offlens::can_delete */
};

OFFLENS_ONCE struct offlens_pool offlens_the_pool;

/* The lock is never held during a call of the device's runtime, whose threads come here to delete their objects. */
static __inline__ void offlens_lock_pool(void) {
  while (__atomic_exchange_n(&offlens_the_pool.lock, 1, __ATOMIC_ACQUIRE)) offlens_libc_yield();
}

static __inline__ void offlens_unlock_pool(void) { __atomic_store_n(&offlens_the_pool.lock, 0, __ATOMIC_RELEASE); }

static __inline__ int offlens_can_share(void) {
  void *(*volatile share)(size_t) = offlens_device_share;
  return share != NULL;
}

/* Waits for the kernels. Host code that touches shared memory calls it first, unless the last kernel has waited. */
static __inline__ void offlens_wait(void) {
  if (offlens_can_share()) offlens_device_unshare(NULL);
}

static __inline__ uintptr_t offlens_round_up(uintptr_t number, size_t step) { return (number + step - 1) / step * step; }

/* Eight classes for each power of two. */
static __inline__ size_t offlens_size_class(size_t bytes) {
  size_t doublings = 0;
  for (; bytes >= 16; bytes /= 2) ++doublings;
  return 8 * doublings + bytes;
}

/* Returns a list of `count` pointers with room for one more, or null. Lists double at each power of two. */
static __inline__ void *offlens_with_room(void *list, size_t count) {
  return count & (count - 1) ? list : realloc(list, (count ? 2 * count : 1) * sizeof(void *));
}

/* Returns how many chunks begin at or before the address. */
static __inline__ size_t offlens_chunks_up_to(uintptr_t address) {
  size_t low = 0, high = offlens_the_pool.chunk_count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (offlens_the_pool.chunks[middle]->begin <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

/* Returns the piece in use that an address is in or right next to, or null. */
static __inline__ struct offlens_piece *offlens_piece_at(uintptr_t address) {
  const size_t place = offlens_chunks_up_to(address);
  const struct offlens_chunk *chunk = place ? offlens_the_pool.chunks[place - 1] : NULL;
  struct offlens_piece *piece;
  size_t low = 0, high;
  if (!chunk || address > chunk->end) return NULL;
  for (high = chunk->piece_count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (chunk->pieces[middle]->begin < address + OFFLENS_GAP_BYTES) low = middle + 1;
    else high = middle;
  }
  piece = low ? chunk->pieces[low - 1] : NULL;
  return piece && piece->is_used && address <= piece->begin + piece->bytes ? piece : NULL;
}

/* Returns a freed piece that fits and is at most a quarter too large, or null. */
static __inline__ struct offlens_piece *offlens_reuse_piece(size_t capacity, size_t alignment) {
  const size_t first = offlens_size_class(capacity);
  size_t size_class, tries;
  for (size_class = first; size_class <= first + 1; ++size_class) {
    struct offlens_piece **link = &offlens_the_pool.free_pieces[size_class], *piece;
    for (tries = 0; tries < 64 && (piece = *link) != NULL; ++tries, link = &piece->next_free) {
      if (piece->capacity < capacity || piece->begin % alignment) continue;
      *link = piece->next_free;
      return piece;
    }
  }
  return NULL;
}

/* Returns a new piece, or null if the chunk has no room. */
static __inline__ struct offlens_piece *offlens_cut_piece(struct offlens_chunk *chunk, size_t capacity, size_t alignment) {
  struct offlens_piece *piece;
  uintptr_t begin;
  void *pieces;
  if (!chunk) return NULL;
  begin = offlens_round_up(chunk->uncut + (chunk->is_pooled ? OFFLENS_GAP_BYTES : 0), alignment);
  if (begin + capacity > chunk->end || !(pieces = offlens_with_room(chunk->pieces, chunk->piece_count))) return NULL;
  chunk->pieces = (struct offlens_piece **)pieces;
  if (!(piece = (struct offlens_piece *)calloc(1, sizeof *piece))) return NULL;
  piece->begin = begin;
  piece->capacity = capacity;
  piece->chunk = chunk;
  chunk->uncut = begin + capacity;
  return chunk->pieces[chunk->piece_count++] = piece;
}

/* Gives the device back every chunk of which nothing is in use. Like the next, it lets go of the lock meanwhile. */
static __inline__ void offlens_trim_pool(void) {
  struct offlens_pool *const pool = &offlens_the_pool;
  struct offlens_chunk *idle = NULL, *chunk;
  size_t i, kept = 0;
  for (i = 0; i < OFFLENS_SIZE_CLASSES; ++i) {
    struct offlens_piece **link = &pool->free_pieces[i];
    while (*link) {
      if ((*link)->chunk->used_count) link = &(*link)->next_free;
      else *link = (*link)->next_free;
    }
  }
  for (i = 0; i < 3; ++i)
    if (pool->open[i] && !pool->open[i]->used_count) pool->open[i] = NULL;
  for (i = 0; i < pool->chunk_count; ++i) {
    chunk = pool->chunks[i];
    if (chunk->used_count) {
      pool->chunks[kept++] = chunk;
    } else {
      pool->held_bytes -= chunk->end - chunk->begin;
      chunk->next_idle = idle;
      idle = chunk;
    }
  }
  __atomic_store_n(&pool->chunk_count, kept, __ATOMIC_RELAXED);
  offlens_unlock_pool();
  while ((chunk = idle) != NULL) {
    idle = chunk->next_idle;
    offlens_device_unshare((void *)chunk->begin);
    for (i = 0; i < chunk->piece_count; ++i) free(chunk->pieces[i]);
    free(chunk->pieces);
    free(chunk);
  }
  offlens_lock_pool();
}

/* Returns a new chunk, or null. */
static __inline__ struct offlens_chunk *offlens_add_chunk(size_t bytes) {
  struct offlens_pool *const pool = &offlens_the_pool;
  struct offlens_chunk *chunk;
  void *memory, *chunks;
  size_t place;
  offlens_unlock_pool();
  memory = offlens_device_share(bytes);
  offlens_lock_pool();
  if (!memory) return NULL;
  chunks = offlens_with_room(pool->chunks, pool->chunk_count);
  chunk = (struct offlens_chunk *)calloc(1, sizeof *chunk);
  if (!chunks || !chunk) abort();
  pool->chunks = (struct offlens_chunk **)chunks;
  chunk->begin = chunk->uncut = (uintptr_t)memory;
  chunk->end = chunk->begin + bytes;
  chunk->is_pooled = OFFLENS_POOLS;
  place = offlens_chunks_up_to(chunk->begin);
  memmove(pool->chunks + place + 1, pool->chunks + place, (pool->chunk_count - place) * sizeof chunk);
  pool->chunks[place] = chunk;
  __atomic_store_n(&pool->chunk_count, pool->chunk_count + 1, __ATOMIC_RELAXED);
  pool->held_bytes += bytes;
  return chunk;
}

/* Returns a piece that was never used, or null. Chunks grow with the pool, so that there are few of them. */
static __inline__ struct offlens_piece *offlens_new_piece(size_t capacity, size_t alignment) {
  struct offlens_pool *const pool = &offlens_the_pool;
  struct offlens_chunk **const open = &pool->open[(capacity >= OFFLENS_ROW_BYTES) + (capacity >= OFFLENS_LARGE_BYTES)];
  const int is_alone = !OFFLENS_POOLS || capacity >= OFFLENS_HUGE_BYTES;
  const size_t slack = OFFLENS_POOLS || alignment > OFFLENS_GAP_BYTES ? alignment + OFFLENS_GAP_BYTES : 0;
  const size_t share = pool->held_bytes / 2 < OFFLENS_CHUNK_BYTES ? pool->held_bytes / 2 : (size_t)OFFLENS_CHUNK_BYTES;
  const size_t needed = capacity + slack, wanted = is_alone ? needed : 4 * needed + share + OFFLENS_LARGE_BYTES;
  struct offlens_piece *piece = is_alone ? NULL : offlens_cut_piece(*open, capacity, alignment);
  struct offlens_chunk *chunk;
  if (piece) return piece;
  if (pool->held_bytes > 3 * pool->peak_bytes + OFFLENS_CHUNK_BYTES) offlens_trim_pool();
  if (!(chunk = offlens_add_chunk(wanted))) {
    offlens_trim_pool();
    chunk = offlens_add_chunk(needed);
  }
  if (!is_alone) *open = chunk;
  return offlens_cut_piece(chunk, capacity, alignment);
}

/* Returns shared memory, or null if there is none. The alignment is a power of two. */
OFFLENS_ONCE void *offlens_share(size_t bytes, size_t alignment);
void *offlens_share(size_t bytes, size_t alignment) {
  struct offlens_pool *const pool = &offlens_the_pool;
  const size_t step = OFFLENS_POOLS && bytes >= OFFLENS_LARGE_BYTES ? OFFLENS_PAGE_BYTES : OFFLENS_GAP_BYTES;
  const size_t capacity = OFFLENS_POOLS ? offlens_round_up(bytes + !bytes, step) : bytes + !bytes;
  const int old_errno = errno;
  struct offlens_piece *reused, *piece;
  if (!offlens_can_share() || (bytes | alignment) > (size_t)-1 / 32) return NULL;
  if (alignment < step) alignment = step;
  offlens_lock_pool();
  reused = offlens_reuse_piece(capacity, alignment);
  if ((piece = reused ? reused : offlens_new_piece(capacity, alignment)) != NULL) {
    piece->bytes = bytes;
    piece->is_used = 1;
    ++piece->chunk->used_count;
    pool->used_bytes += piece->capacity;
    if (pool->used_bytes > pool->peak_bytes) pool->peak_bytes = pool->used_bytes;
  }
  offlens_unlock_pool();
  if (reused) offlens_device_unshare(NULL); /* a kernel may still be at work on what it held before */
  errno = old_errno;
  return piece ? (void *)piece->begin : NULL;
}

/* Puts a block back in the pool, and returns whether it is one of the pool's. */
OFFLENS_ONCE int offlens_unshare(void *memory);
int offlens_unshare(void *memory) {
  struct offlens_pool *const pool = &offlens_the_pool;
  struct offlens_piece *piece;
  if (!memory || !__atomic_load_n(&pool->chunk_count, __ATOMIC_RELAXED)) return 0;
  offlens_lock_pool();
  piece = offlens_piece_at((uintptr_t)memory);
  if (piece && piece->begin != (uintptr_t)memory) piece = NULL;
  if (piece) {
    struct offlens_piece **const list = &pool->free_pieces[offlens_size_class(piece->capacity)];
    piece->is_used = 0;
    piece->next_free = *list;
    *list = piece;
    --piece->chunk->used_count;
    pool->used_bytes -= piece->capacity;
    if (!piece->chunk->is_pooled) offlens_trim_pool();
  }
  offlens_unlock_pool();
  return piece != NULL;
}

/* Returns the shared block that a pointer belongs to. For any other pointer, the span begins and ends at 0. */
OFFLENS_ONCE struct offlens_span offlens_shared_span(const void *pointer, int writes);
struct offlens_span offlens_shared_span(const void *pointer, int writes) {
  struct offlens_span span = {0, 0, 0};
  const struct offlens_piece *piece;
  offlens_lock_pool();
  if ((piece = offlens_piece_at((uintptr_t)pointer)) != NULL) {
    span.begin = piece->begin;
    span.end = piece->begin + piece->bytes;
  }
  offlens_unlock_pool();
  span.writes = writes;
  return span;
}

static __inline__ int offlens_is_shared(const void *pointer) { return offlens_shared_span(pointer, 0).begin != 0; }

/* These stand for the functions of the C library. offlens_free and offlens_realloc take ordinary pointers too. */
OFFLENS_ONCE void *offlens_malloc(size_t bytes) OFFLENS_NOEXCEPT __attribute__((__malloc__));
OFFLENS_ONCE void *offlens_calloc(size_t count, size_t bytes) OFFLENS_NOEXCEPT __attribute__((__malloc__));
OFFLENS_ONCE void *offlens_aligned_alloc(size_t alignment, size_t bytes) OFFLENS_NOEXCEPT __attribute__((__malloc__));
OFFLENS_ONCE void *offlens_memalign(size_t alignment, size_t bytes) OFFLENS_NOEXCEPT __attribute__((__malloc__));
OFFLENS_ONCE int offlens_posix_memalign(void **result, size_t alignment, size_t bytes) OFFLENS_NOEXCEPT;
OFFLENS_ONCE void *offlens_realloc(void *old, size_t bytes) OFFLENS_NOEXCEPT;
OFFLENS_ONCE void offlens_free(void *memory) OFFLENS_NOEXCEPT;

static __inline__ void *offlens_share_aligned(size_t bytes, size_t alignment) {
  return alignment && !(alignment & (alignment - 1)) ? offlens_share(bytes, alignment) : NULL;
}

void *offlens_malloc(size_t bytes) OFFLENS_NOEXCEPT {
  void *const memory = offlens_share(bytes, 1);
  return memory ? memory : malloc(bytes);
}

void *offlens_calloc(size_t count, size_t bytes) OFFLENS_NOEXCEPT {
  void *const memory = bytes && count > (size_t)-1 / bytes ? NULL : offlens_share(count * bytes, 1);
  return memory ? memset(memory, 0, count * bytes) : calloc(count, bytes);
}

void *offlens_aligned_alloc(size_t alignment, size_t bytes) OFFLENS_NOEXCEPT {
  void *const memory = offlens_share_aligned(bytes, alignment);
  return memory ? memory : offlens_libc_aligned_alloc(alignment, bytes);
}

void *offlens_memalign(size_t alignment, size_t bytes) OFFLENS_NOEXCEPT {
  void *const memory = offlens_share_aligned(bytes, alignment);
  return memory ? memory : offlens_libc_memalign(alignment, bytes);
}

int offlens_posix_memalign(void **result, size_t alignment, size_t bytes) OFFLENS_NOEXCEPT {
  void *const memory = alignment % sizeof(void *) ? NULL : offlens_share_aligned(bytes, alignment);
  if (!memory) return offlens_libc_posix_memalign(result, alignment, bytes);
  *result = memory;
  return 0;
}

void offlens_free(void *memory) OFFLENS_NOEXCEPT {
  if (!offlens_unshare(memory)) free(memory);
}

void *offlens_realloc(void *old, size_t bytes) OFFLENS_NOEXCEPT {
  struct offlens_piece *piece;
  size_t old_bytes = 0;
  void *memory;
  int fits;
  if (!offlens_can_share()) return realloc(old, bytes);
  if (!old) return offlens_malloc(bytes);
  if (!bytes) return offlens_free(old), (void *)NULL;
  offlens_lock_pool();
  piece = offlens_piece_at((uintptr_t)old);
  fits = OFFLENS_POOLS && piece && bytes <= piece->capacity && bytes >= piece->capacity / 2;
  if (piece) old_bytes = piece->bytes;
  if (fits) piece->bytes = bytes;
  offlens_unlock_pool();
  if (fits) return old;
  if (piece) offlens_device_unshare(NULL);
  else old_bytes = offlens_libc_usable_size(old);
  /* A block that grows gets room to grow further, so that a run of small steps is not a run of copies. */
  if (OFFLENS_POOLS && bytes > old_bytes && bytes - old_bytes < old_bytes / 2 &&
      (memory = offlens_share(old_bytes + old_bytes / 2, 1)) != NULL) {
    offlens_lock_pool();
    offlens_piece_at((uintptr_t)memory)->bytes = bytes;
    offlens_unlock_pool();
  } else if (!(memory = offlens_malloc(bytes))) {
    return NULL;
  }
  memcpy(memory, old, bytes < old_bytes ? bytes : old_bytes);
  offlens_free(old);
  return memory;
}

#ifdef __cplusplus
}
extern "C++" {
@shared_cxx.h
}
#endif
#endif
