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

static __inline__ void offlens_fail(const char *what) {
  fprintf(stderr, "A ported loop failed: %s\n", what);
  abort();
}

static __inline__ void offlens_no_gpu(void) { fputs("No GPU was found, so the ported loops run on the CPU.\n", stderr); }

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

static __inline__ struct offlens_span offlens_hull(struct offlens_span one, struct offlens_span other) {
  if (one.begin == one.end) return other;
  if (other.begin != other.end && other.begin < one.begin) one.begin = other.begin;
  if (other.begin != other.end && other.end > one.end) one.end = other.end;
  return one;
}

#ifdef __cplusplus
}
#endif
#endif
@ends.h
@claims.h
@kept.h
