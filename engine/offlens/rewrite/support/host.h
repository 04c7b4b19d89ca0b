#ifndef OFFLENS_HOST_PART
#define OFFLENS_HOST_PART
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Extents ---- */

#define OFFLENS_COUNT(array) ((long)(sizeof(array) / sizeof((array)[0])))

static inline long offlens_min(long one, long other) { return one < other ? one : other; }
static inline long offlens_max(long one, long other) { return one > other ? one : other; }
static inline long offlens_floor_div(long top, long by) { return top / by - (top % by < 0); }

static inline void offlens_fail(const char *what) {
  fprintf(stderr, "A ported loop failed: %s\n", what);
  abort();
}

/* Subscripts from `first` up to, but not including, `end`. */
struct offlens_range {
  long first, end;
};

static inline void offlens_widen(struct offlens_range *range, long first, long end) {
  const int is_empty = range->first >= range->end;
  if (first >= end) return;
  range->first = is_empty ? first : offlens_min(range->first, first);
  range->end = is_empty ? end : offlens_max(range->end, end);
}

static inline void offlens_touch(struct offlens_range *range, long subscript) {
  offlens_widen(range, subscript, subscript + 1);
}

/* ---- Checks that decide between a kernel and the serial loop ---- */

#ifndef OFFLENS_HAS_SPAN
#define OFFLENS_HAS_SPAN
struct offlens_span {
  uintptr_t begin, end;
  int writes;
};
#endif

static inline struct offlens_span offlens_span_of(const void *begin, const void *end, int writes) {
  struct offlens_span span = {(uintptr_t)begin, (uintptr_t)(begin < end ? end : begin), writes};
  return span;
}

/* The pointer of an empty span may never have been set, so it is not read. */
#define OFFLENS_SPAN(array, first, end, writes) \
  ((long)(end) > (long)(first) ? offlens_span_of(&(array)[first], &(array)[end], writes) : offlens_span_of(0, 0, writes))
#define OFFLENS_VARIABLE(variable, writes) offlens_span_of(&(variable), &(variable) + 1, writes)

static inline int offlens_meet(struct offlens_span one, struct offlens_span other) {
  return one.begin < one.end && other.begin < other.end && one.begin < other.end && other.begin < one.end;
}

/* Which iteration has touched each element: its number times two, plus one if it wrote. */
struct offlens_claims {
  struct offlens_span span;
  size_t element_bytes;
  long *owners;
  int clash;
};

static inline struct offlens_claims offlens_claims_on(struct offlens_span span, size_t element_bytes) {
  long *owners = (long *)calloc((span.end - span.begin) / element_bytes + 1, sizeof(long));
  struct offlens_claims claims = {span, element_bytes, owners, owners == NULL};
  return claims;
}

static inline void offlens_claim(struct offlens_claims *claims, const void *element, long iteration, int writes) {
  const long several_readers = -2;
  const uintptr_t address = (uintptr_t)element;
  long *owner;
  claims->clash |= address < claims->span.begin || address >= claims->span.end;
  if (claims->clash) return;
  owner = &claims->owners[(address - claims->span.begin) / claims->element_bytes];
  if (*owner == 0 || *owner / 2 == iteration) {
    *owner = 2 * iteration + (writes || *owner % 2);
  } else {
    claims->clash = writes || *owner % 2;
    *owner = several_readers;
  }
}

/* Ends the check. */
static inline int offlens_no_clash(struct offlens_claims *claims) {
  free(claims->owners);
  return !claims->clash;
}

/* ---- Data that stays on the device ----
 *
 * Between OFFLENS_KEEP_ON_DEVICE and offlens_stop_keeping, kernels leave their arrays on the device, and the host's
 * copies go out of date. Host code there that touches or frees such an array must say so first:
 * OFFLENS_HOST_READS or OFFLENS_HOST_WRITES for one element, or one of the two pauses, up to offlens_resume.
 * Outside such a stretch these do nothing. */

struct offlens_block;

struct offlens_driver {
  void (*allocate)(struct offlens_block *);
  void (*copy)(const struct offlens_block *, struct offlens_span, int to_device);
  void (*release)(const struct offlens_block *);
};

/* A piece of the host's memory that has a copy on the device. */
struct offlens_block {
  struct offlens_span span, newer; /* `newer` is what kernels have written since the last copy back */
  char *device;
  const struct offlens_driver *driver;
  struct offlens_block *next;
};

struct offlens_keeping {
  struct offlens_block *blocks;
  int is_on, pauses;
  long epoch; /* goes up whenever the host may have changed an array */
};

__attribute__((weak)) __thread struct offlens_keeping offlens_kept;

static inline int offlens_is_keeping(void) { return offlens_kept.is_on && !offlens_kept.pauses; }

static inline struct offlens_span offlens_hull(struct offlens_span one, struct offlens_span other) {
  if (one.begin == one.end) return other;
  if (other.begin != other.end && other.begin < one.begin) one.begin = other.begin;
  if (other.begin != other.end && other.end > one.end) one.end = other.end;
  return one;
}

/* Brings the host up to date in a span. If the host will write there, the device's copy is given up. */
static inline void offlens_hand_back(struct offlens_span span) {
  struct offlens_block **link = &offlens_kept.blocks, *block;
  offlens_kept.epoch += span.writes;
  while ((block = *link) != NULL) {
    const int is_hit = offlens_meet(block->span, span);
    if (is_hit && block->newer.begin != block->newer.end) block->driver->copy(block, block->newer, 0);
    if (is_hit) block->newer.end = block->newer.begin;
    if (is_hit && span.writes) {
      *link = block->next;
      block->driver->release(block);
      free(block);
    } else {
      link = &block->next;
    }
  }
}

static inline void offlens_hand_back_all(int writes) {
  const struct offlens_span everything = {0, UINTPTR_MAX, writes};
  offlens_hand_back(everything);
}

static inline void offlens_update_host(void) { offlens_hand_back_all(0); }
static inline void offlens_release(void) { offlens_hand_back_all(1); }
static inline void offlens_pause_to_read(void) { offlens_update_host(), ++offlens_kept.pauses; }
static inline void offlens_pause_to_write(void) { offlens_release(), ++offlens_kept.pauses; }
static inline void offlens_resume(void) { --offlens_kept.pauses; }

#define OFFLENS_HOST_READS(element) offlens_hand_back(OFFLENS_VARIABLE(element, 0))
#define OFFLENS_HOST_WRITES(element) offlens_hand_back(OFFLENS_VARIABLE(element, 1))

struct offlens_scope {
  int is_open, was_on, pauses;
};

static inline struct offlens_scope offlens_start_keeping(void) {
  const struct offlens_scope scope = {1, offlens_kept.is_on, offlens_kept.pauses};
  offlens_release();
  offlens_kept.is_on = 1;
  offlens_kept.pauses = 0;
  return scope;
}

static inline void offlens_stop_keeping(struct offlens_scope *scope) {
  if (!scope->is_open) return;
  offlens_release();
  offlens_kept.is_on = scope->was_on;
  offlens_kept.pauses = scope->pauses;
  scope->is_open = 0;
}

static inline void offlens_on_exit(const char *guard) { (void)guard, offlens_release(); }

/* Keeping also stops where the variable `name` ends, as on an early return. */
#define OFFLENS_KEEP_ON_DEVICE(name) \
  struct offlens_scope name __attribute__((cleanup(offlens_stop_keeping))) = offlens_start_keeping()

/* After a local array, which must not outlive its block on the device. */
#define OFFLENS_RELEASE_AT_END_OF(variable) \
  const char offlens_guard_##variable __attribute__((cleanup(offlens_on_exit), unused)) = 0

static inline struct offlens_block *offlens_find(struct offlens_span span, const struct offlens_driver *driver) {
  struct offlens_block *block = offlens_kept.blocks;
  while (block && (span.begin < block->span.begin || span.end > block->span.end || block->driver != driver))
    block = block->next;
  return block;
}

/* Makes sure that one block holds a span, unless it is not to be kept. Single variables never are. */
static inline void offlens_hold(struct offlens_span span, int is_read, const struct offlens_driver *driver) {
  struct offlens_span hull = span;
  struct offlens_block *block;
  const long epoch = offlens_kept.epoch;
  if (offlens_kept.pauses) offlens_release();
  if (!offlens_is_keeping() || span.begin == span.end || offlens_find(span, driver)) return;
  for (block = offlens_kept.blocks; block; block = block->next)
    if (offlens_meet(block->span, span)) hull = offlens_hull(hull, block->span), is_read = 1;
  hull.writes = 1;
  offlens_hand_back(hull);
  offlens_kept.epoch = epoch;
  if (hull.end - hull.begin <= 16) return;
  if ((block = (struct offlens_block *)calloc(1, sizeof *block)) == NULL) offlens_fail("out of memory");
  block->span = hull;
  block->driver = driver;
  block->next = offlens_kept.blocks;
  offlens_kept.blocks = block;
  driver->allocate(block);
  if (is_read) driver->copy(block, hull, 1);
}

/* Whether the host must go through a kernel's subscripts again, or still knows the answer. */
struct offlens_memo {
  long epoch, inputs[32];
};

static inline void offlens_subscripts_may_change(void) { ++offlens_kept.epoch; }

static inline int offlens_is_new(struct offlens_memo *memo, const long *inputs, long count) {
  const size_t bytes = (size_t)count * sizeof(long);
  if (offlens_is_keeping() && memo->epoch == offlens_kept.epoch && !memcmp(memo->inputs, inputs, bytes)) return 0;
  memo->epoch = offlens_is_keeping() ? offlens_kept.epoch : 0;
  memcpy(memo->inputs, inputs, bytes);
  return 1;
}

#ifdef __cplusplus
}
#endif
#endif
