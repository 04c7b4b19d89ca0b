/* Which code touched each page of the heap last. In shared memory, the page lies on that code's side of the bus.

   An object's pages are counted from its start, as a port allocates it anew. All callers hold the lock of the objects. */
#include "private.h"

#include <string.h>

enum { STRETCH_BUCKETS = 4096 };

struct Pages {
  Pages *next; /* among a site's spare ones, or in a bucket of stretches */
  uintptr_t origin;
  size_t first_bytes, capacity;
  Word users; /* the objects that are left of one whose rows were freed in part */
  GroupRecord **touchers;
};

GroupRecord host_code = {.writes = 1};
static Pages *stretches[STRETCH_BUCKETS];

static void grow(Pages *pages, size_t count) {
  size_t capacity = MAX(count, 2 * pages->capacity);
  GroupRecord **touchers = reserve(capacity * sizeof *touchers);
  if (pages->capacity) memcpy(touchers, pages->touchers, pages->capacity * sizeof *touchers);
  pages->touchers = touchers, pages->capacity = capacity;
}

/* A port's pool hands out a freed block again, with its pages where they were. */
static Pages *pages_of_object(Object *object) {
  if (object->pages) return object->pages;
  Pages *pages = object->site->spare_pages ? object->site->spare_pages : NEW(Pages);
  object->site->spare_pages = pages->next;
  size_t bytes = object->end - object->base;
  if (pages->first_bytes != bytes && pages->capacity) memset(pages->touchers, 0, pages->capacity * sizeof *pages->touchers);
  pages->origin = object->base, pages->first_bytes = bytes, pages->users = 1;
  return object->pages = pages;
}

static Pages *pages_of_stretch(uintptr_t origin) {
  Pages **bucket = &stretches[origin / STRETCH % STRETCH_BUCKETS], *pages = *bucket;
  while (pages && pages->origin != origin) pages = pages->next;
  if (pages) return pages;
  pages = NEW(Pages);
  *pages = (Pages){.next = *bucket, .origin = origin};
  return *bucket = pages;
}

void share_pages(Object *object) {
  if (object->pages) object->pages->users++;
}

void release_pages(Object *object) {
  Pages *pages = object->pages;
  if (!pages || --pages->users) return;
  pages->next = object->site->spare_pages;
  object->site->spare_pages = pages;
}

static double random_share(void) {
  static uint32_t random = 1;
  random = random * 1664525u + 1013904223u;
  return random / 4294967296.0;
}

/* Takes `count` pages that follow each other. What is read before anyone touched it came from a library. */
static inline void take_run(Pages *pages, size_t page, size_t count, GroupRecord *taker, Site *site, const Span *span) {
  for (size_t end = page + count, next; page < end; page = next) {
    GroupRecord *giver = pages->touchers[page];
    for (next = page; next < end && pages->touchers[next] == giver; next++) pages->touchers[next] = paused ? &host_code : taker;
    if (giver == taker || paused || (!giver && taker->writes)) continue;
    Word bytes = MIN(pages->origin + next * PAGE, span->to) - MAX(pages->origin + page * PAGE, span->from);
    count_handover(giver ? giver : &host_code, taker, site, HANDED_PAGES, bytes);
  }
}

/* Only the ends of a span are known. Accesses that reach fewer than all its pages are taken to be evenly spread, and
   to be elsewhere each time if their addresses are loaded. */
static inline void take(Pages *pages, GroupRecord *taker, Site *site, const Span *span) {
  size_t first = (span->low - pages->origin) / PAGE, last = (span->high - 1 - pages->origin) / PAGE, spanned = last - first + 1;
  if (last >= pages->capacity) grow(pages, last + 1);
  size_t touched = MAX(span->bytes / bytes_per_page(taker), 2);
  if (touched >= spanned) return take_run(pages, first, spanned, taker, site, span);
  double step = (spanned - 1.0) / (touched - 1), at = 0.5;
  if (taker->group->clock) step = (double)spanned / touched, at = step * random_share();
  for (; touched--; at += step) take_run(pages, MIN(first + (size_t)at, last), 1, taker, site, span);
}

void take_pages(GroupRecord *taker, Object *object, const Span *span) {
  Span within = {object->base, object->end, MAX(span->low, object->base), MIN(span->high, object->end), span->bytes};
  if (within.low < within.high) take(pages_of_object(object), taker, object->site, &within);
}

void take_pages_of_stretch(GroupRecord *taker, const Span *span) {
  Span within = {span->from, span->to, span->low, MIN(span->high, span->to), span->bytes};
  take(pages_of_stretch(span->from & -(uintptr_t)STRETCH), taker, &small_blocks, &within);
}
