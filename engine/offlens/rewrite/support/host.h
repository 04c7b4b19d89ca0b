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

static __inline__ long offlens_min(long one, long other) { return one < other ? one : other; }
static __inline__ long offlens_max(long one, long other) { return one > other ? one : other; }
static __inline__ long offlens_floor_div(long top, long by) { return top / by - (top % by < 0); }

/* The first whole number that fails `i < bound`, or `i <= bound`. With a NaN all fail. */
#define OFFLENS_FAR (1L << 52)
static __inline__ long offlens_end_below(double bound) {
  if (!(bound > -OFFLENS_FAR && bound < OFFLENS_FAR)) return bound > 0 ? OFFLENS_FAR : -OFFLENS_FAR;
  return (long)bound + ((double)(long)bound < bound);
}
static __inline__ long offlens_end_after(double bound) {
  const long end = offlens_end_below(bound);
  return end + ((double)end <= bound);
}
/* A large `i` is rounded when it is compared with a `float`. */
static __inline__ long offlens_end_below_float(float bound) {
  long end = offlens_end_below(bound);
  while (end > -OFFLENS_FAR && (float)(end - 1) >= bound) --end;
  return end;
}
static __inline__ long offlens_end_after_float(float bound) {
  long end = offlens_end_below(bound);
  while (end < OFFLENS_FAR && (float)end <= bound) ++end;
  return end;
}

static __inline__ void offlens_fail(const char *what) {
  fprintf(stderr, "A ported loop failed: %s\n", what);
  abort();
}

/* Subscripts from `first` up to, but not including, `end`. */
struct offlens_range {
  long first, end;
};

static __inline__ void offlens_widen(struct offlens_range *range, long first, long end) {
  const int is_empty = range->first >= range->end;
  if (first >= end) return;
  range->first = is_empty ? first : offlens_min(range->first, first);
  range->end = is_empty ? end : offlens_max(range->end, end);
}

static __inline__ void offlens_touch(struct offlens_range *range, long subscript) {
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

static __inline__ struct offlens_span offlens_span_of(const void *begin, const void *end, int writes) {
  struct offlens_span span = {(uintptr_t)begin, (uintptr_t)(begin < end ? end : begin), writes};
  return span;
}

/* The pointer of an empty span may never have been set, so it is not read. */
#define OFFLENS_SPAN(array, first, end, writes) \
  ((long)(end) > (long)(first) ? offlens_span_of(&(array)[first], &(array)[end], writes) : offlens_span_of(0, 0, writes))
#define OFFLENS_VARIABLE(variable, writes) offlens_span_of(&(variable), &(variable) + 1, writes)

static __inline__ int offlens_meet(struct offlens_span one, struct offlens_span other) {
  return one.begin < one.end && other.begin < other.end && one.begin < other.end && other.begin < one.end;
}

/* Which iteration has touched each element: its number times two, plus one if it wrote. */
struct offlens_claims {
  struct offlens_span span;
  size_t element_bytes;
  long *owners;
  int clash;
};

static __inline__ struct offlens_claims offlens_claims_on(struct offlens_span span, size_t element_bytes) {
  long *owners = (long *)calloc((span.end - span.begin) / element_bytes + 1, sizeof(long));
  struct offlens_claims claims = {span, element_bytes, owners, owners == NULL};
  return claims;
}

static __inline__ void offlens_claim(struct offlens_claims *claims, const void *element, long iteration, int writes) {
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
static __inline__ int offlens_no_clash(struct offlens_claims *claims) {
  free(claims->owners);
  return !claims->clash;
}

@kept.h

#ifdef __cplusplus
}
#endif
#endif
