/* The span of each object that a call of a loop reads and writes.

   The twin widens a Group in place while its accesses stay in one object. A harvest moves what the
   groups have gathered to the innermost measured call, which passes it outwards when it ends. */
#include "private.h"

#include <stdlib.h>
#include <string.h>

static Frame *measured_frame(Word below) {
  while (--below >= 0)
    if (self->frames[below].weight) return &self->frames[below];
  return 0;
}

static uint32_t *table_slot(Frame *frame, const Entry *entry) {
  size_t mask = 2 * frame->capacity - 1;
  size_t at = ((uintptr_t)entry->group + entry->serial) * 0x9E3779B97F4A7C15u >> 32;
  for (;; at++) {
    uint32_t *slot = &frame->table[at & mask];
    if (!*slot || (frame->entries[*slot - 1].group == entry->group && frame->entries[*slot - 1].serial == entry->serial))
      return slot;
  }
}

static void grow(Frame *frame) {
  size_t old = frame->capacity;
  frame->capacity = old ? 2 * old : 32;
  frame->entries = resize(frame->entries, old * sizeof(Entry), frame->capacity * sizeof(Entry));
  frame->table = resize(frame->table, 2 * old * sizeof(uint32_t), 2 * frame->capacity * sizeof(uint32_t));
  memset(frame->table, 0, 2 * frame->capacity * sizeof(uint32_t));
  for (size_t i = 0; i < frame->count; i++) *table_slot(frame, &frame->entries[i]) = i + 1;
}

static void note(Frame *frame, const Entry *entry) {
  if (!frame || entry->serial > frame->born_before) return; /* made during the call, so private to it */
  if (frame->count == frame->capacity) grow(frame);
  uint32_t *slot = table_slot(frame, entry);
  if (!*slot) {
    frame->entries[frame->count] = *entry;
    *slot = ++frame->count;
    return;
  }
  Entry *known = &frame->entries[*slot - 1];
  known->low = MIN(known->low, entry->low);
  known->high = MAX(known->high, entry->high);
  known->bytes += entry->bytes;
}

static void widen_hull(GroupRecord *record, Site *site, uintptr_t low, uintptr_t high) {
  Hull *hull = record->hulls;
  while (hull && hull->site != site) hull = hull->next;
  if (!hull) {
    hull = NEW(Hull);
    *hull = (Hull){record->hulls, site, low, high};
    record->hulls = hull;
  }
  hull->low = MIN(hull->low, low);
  hull->high = MAX(hull->high, high);
}

static void hand_over(GroupRecord *record, Frame *frame, Word serial, Site *site, const Span *span) {
  if (!span->bytes || paused || record->index < 0) return;
  note(frame, &(Entry){record, serial, self->order++, span->bytes, site, span->low, span->high});
  widen_hull(record, site, span->low, span->high);
  record->total_bytes += span->bytes;
}

/* Small blocks are followed only where there are many, such as the rows of a matrix. One alone may be a structure of
   which a kernel is given the members. */
static int covers_small_blocks(const Span *span) {
  return span->bytes && span->high - span->low > PAGE && site_of_stretch(span->low) == &small_blocks;
}

/* Notes that it was this group's turn with the data. The caller holds the lock of the objects. */
static void take_turn(GroupRecord *record, const Span *span) {
  Object *object = record->object;
  if (!object && covers_small_blocks(span)) take_pages_of_stretch(record, span);
  if (!object || !span->bytes || object->serial != record->serial) return;
  if (!paused) follow(record, span);
  if (object->is_heap) take_pages(record, object, span);
}

static void flush(GroupRecord *record, Frame *frame) {
  hand_over(record, frame, record->serial, record->site, &record->group->span);
  record->group->span = (Span){0};
}

/* A group that chases pointers among small blocks goes from one stretch of memory to another at most accesses. What it
   has gathered of each then waits here for the next harvest. */
enum { PARKED = 256, MOVES_BEFORE_PARKING = 64, VISITS_BEFORE_MOVING = 8 };

typedef struct Parking {
  Span spans[PARKED];
  Word count;
  uint8_t taken[PARKED];
  Span *visited; /* last, and how often in a row */
  Word visits;
} Parking;

static void hand_over_stretch(GroupRecord *record, Frame *frame, const Span *span) {
  hand_over(record, frame, -(Word)span->from, site_of_stretch(span->low), span);
  if (!covers_small_blocks(span)) return;
  lock(&objects_lock);
  take_pages_of_stretch(record, span);
  unlock(&objects_lock);
}

static void flush_parked(GroupRecord *record, Frame *frame) {
  for (Parking *parking = record->parking; parking && parking->count;) {
    Span *span = &parking->spans[parking->taken[--parking->count]];
    hand_over_stretch(record, frame, span);
    *span = (Span){0};
  }
}

static Span *parked_span(Parking *parking, uintptr_t low, uintptr_t high) {
  Span *place = &parking->spans[low / STRETCH % PARKED];
  return place->bytes && low >= place->from && high <= place->to ? place : 0;
}

/* Widens a parked span where it lies, unless the group seems to have settled there. */
static int visit(Parking *parking, uintptr_t low, uintptr_t high, Word bytes) {
  Span *span = parked_span(parking, low, high);
  if (!span) return 0;
  parking->visits = (span == parking->visited) * parking->visits + 1;
  parking->visited = span;
  if (parking->visits >= VISITS_BEFORE_MOVING) return 0;
  span->low = MIN(span->low, low), span->high = MAX(span->high, high), span->bytes += bytes;
  return 1;
}

/* Parks the group's span, and returns the parked one that holds an address, if any. */
static Span *park(GroupRecord *record, uintptr_t low, uintptr_t high) {
  if (!record->parking && ++record->moves < MOVES_BEFORE_PARKING) return 0;
  Parking *parking = record->parking ? record->parking : (record->parking = NEW(Parking));
  Span *own = &record->group->span, *place = &parking->spans[own->from / STRETCH % PARKED];
  if (!place->to) parking->taken[parking->count++] = place - parking->spans;
  if (place->bytes) hand_over_stretch(record, measured_frame(offlens_frames), place);
  *place = *own;
  own->bytes = 0;
  return parked_span(parking, low, high);
}

Word accessed_bytes(const GroupRecord *record) {
  Word bytes = record->total_bytes + record->group->span.bytes;
  for (int at = 0; record->parking && at < PARKED; at++) bytes += record->parking->spans[at].bytes;
  return bytes;
}

void harvest(void) {
  if (!self->first_dirty) return;
  lock(&objects_lock);
  for (GroupRecord *record = self->first_dirty; record; record = record->next_dirty) take_turn(record, &record->group->span);
  harvests++;
  unlock(&objects_lock);
  Frame *frame = measured_frame(offlens_frames);
  for (GroupRecord *record = self->first_dirty; record; record = record->next_dirty) {
    flush_parked(record, frame);
    flush(record, frame);
    record->dirty = 0;
  }
  self->first_dirty = 0;
  self->last_dirty = &self->first_dirty;
}

static GroupRecord *make_record(Node *node, Group *group) {
  GroupRecord *record = NEW(GroupRecord);
  Word index = group - groups_of(node);
  const Shape *shape = node->shape;
  *record = (GroupRecord){.group = group, .node = node, .index = index};
  record->writes = shape->flags[shape->calls + shape->loops + index];
  record->access_bytes = shape->flags[shape->calls + shape->loops + shape->groups + index];
  return record;
}

__attribute__((noinline)) static void move(Word *words, Word at, uintptr_t low, uintptr_t high, Word bytes) {
  busy++;
  Group *group = (Group *)(words + at);
  GroupRecord *record = group->record ? group->record : (group->record = make_record(node_of(words), group));
  Span *span = &group->span, *parked = record->dirty && !record->object ? park(record, low, high) : 0;
  if (parked) {
    *span = (Span){parked->from, parked->to, MIN(parked->low, low), MAX(parked->high, high), parked->bytes + bytes};
    record->serial = -(Word)span->from, record->site = site_of_stretch(low);
    parked->bytes = 0;
    busy--;
    return;
  }
  const Span left = *span;
  if (record->dirty) {
    flush(record, measured_frame(offlens_frames));
  } else {
    record->dirty = 1;
    record->next_dirty = 0;
    *self->last_dirty = record;
    self->last_dirty = &record->next_dirty;
  }
  lock(&objects_lock);
  take_turn(record, &left);
  locate(record, low);
  unlock(&objects_lock);
  span->low = low;
  span->high = record->object ? MIN(high, span->to) : high;
  span->bytes = bytes;
  busy--;
}

void offlens_bind(Word *words, Word at, uintptr_t low, uintptr_t high, Word bytes) {
  const GroupRecord *record = ((Group *)(words + at))->record;
  if (busy || (record && record->parking && visit(record->parking, low, high, bytes))) return;
  move(words, at, low, high, bytes);
}

static int precedes(const Entry *a, const Entry *b) {
  return a->serial != b->serial ? a->serial < b->serial : a->low < b->low;
}

/* Shell sort: `qsort` would allocate from the program's heap. */
static void sort(Entry *entries, size_t count) {
  for (size_t gap = count * 5 / 11 | 1;; gap = gap * 5 / 11 | 1) {
    for (size_t i = gap; i < count; i++) {
      Entry moved = entries[i];
      size_t at = i;
      for (; at >= gap && precedes(&moved, &entries[at - gap]); at -= gap) entries[at] = entries[at - gap];
      entries[at] = moved;
    }
    if (gap == 1) return;
  }
}

typedef struct {
  uintptr_t reached;
  Word bytes;
} Union;

static void cover(Union *so_far, const Entry *entry) {
  if (entry->high <= so_far->reached) return;
  so_far->bytes += entry->high - MAX(entry->low, so_far->reached);
  so_far->reached = entry->high;
}

/* Whether earlier writes, or the entry's own, fill its span, so that a device needs no copy of it. */
static int is_filled(const Entry *entry, const Entry *first, const Entry *last) {
  uintptr_t reached = entry->low;
  for (const Entry *other = first; other < last && reached < entry->high; other++) {
    if (!other->group->writes || other->low > reached || other->high <= reached) continue;
    if (!entry->group->writes && other->order > entry->order) continue;
    Word written = 0; /* the branches of an `if`, or the members of a structure, fill a span together */
    for (const Entry *peer = first; peer < last; peer++)
      if (peer->group->writes && peer->low < other->high && peer->high > other->low &&
          (entry->group->writes || peer->order < entry->order))
        written += MIN(peer->bytes, (Word)(peer->high - peer->low));
    if (written >= (Word)(other->high - other->low)) reached = other->high;
  }
  return reached >= entry->high;
}

static void note_overlaps(LoopRecord *loop, const Entry *first, const Entry *last) {
  for (const Entry *writer = first; writer < last; writer++)
    for (const Entry *other = first; writer->group->writes && other < last; other++) {
      if (other == writer || writer->group->node != loop->node || other->group->node != loop->node) continue;
      if (other->low >= writer->high || other->high <= writer->low) continue;
      Overlap *known = loop->overlaps;
      while (known && (known->writer != writer->group->index || known->other != other->group->index)) known = known->next;
      if (known) continue;
      known = NEW(Overlap);
      *known = (Overlap){loop->overlaps, writer->group->index, other->group->index};
      loop->overlaps = known;
    }
}

static void add_footprint(Frame *frame, const Entry *entry) {
  Footprint *footprint = entry->group->footprints;
  while (footprint && footprint->loop != frame->record) footprint = footprint->next;
  if (!footprint) {
    footprint = NEW(Footprint);
    *footprint = (Footprint){entry->group->footprints, frame->record, 0};
    entry->group->footprints = footprint;
  }
  footprint->bytes += (double)frame->weight * (entry->high - entry->low);
}

enum { MOST_COMPARED = 64 }; /* an object with more entries in one call is taken as needed throughout */

/* Sums up the entries of one object, and returns the bytes that they span. */
static Word settle_object(Frame *frame, const Entry *first, const Entry *last) {
  Union needed = {0, 0}, written = {0, 0}, touched = {0, 0};
  Word accessed = 0;
  for (const Entry *entry = first; entry < last; entry++) {
    cover(&touched, entry);
    if (entry->group->writes) cover(&written, entry);
    if (last - first > MOST_COMPARED || !is_filled(entry, first, last)) cover(&needed, entry);
    accessed += entry->bytes;
    add_footprint(frame, entry);
  }
  LoopRecord *loop = frame->record;
  if (loop->checks_overlap) note_overlaps(loop, first, last);
  Transfer *transfer = loop->transfers;
  while (transfer && transfer->site != first->site) transfer = transfer->next;
  if (!transfer) {
    transfer = NEW(Transfer);
    *transfer = (Transfer){.next = loop->transfers, .site = first->site};
    loop->transfers = transfer;
  }
  Word most = first->serial < 0 ? accessed : NEVER; /* between small blocks lies memory that is not the loop's */
  double weight = frame->weight;
  transfer->objects += weight;
  transfer->needed += weight * MIN(needed.bytes, most);
  transfer->written += weight * MIN(written.bytes, most);
  transfer->touched += weight * MIN(touched.bytes, most);
  return MIN(touched.bytes, accessed);
}

/* Ends a measured call, which is already off the stack of frames. */
void settle(Frame *frame, Word trips) {
  Frame *outer = measured_frame(offlens_frames);
  Entry *entries = frame->entries, *end = entries + frame->count;
  for (Entry *entry = end; entry-- > entries;) *table_slot(frame, entry) = 0;
  for (Entry *entry = entries; entry < end; entry++) note(outer, entry);
  sort(entries, frame->count);
  Word bytes = 0;
  for (Entry *first = entries, *last = first; first < end; first = last) {
    while (last < end && last->serial == first->serial) last++;
    bytes += settle_object(frame, first, last);
  }
  LoopRecord *loop = frame->record;
  loop->measured++;
  loop->weight += frame->weight;
  loop->weighted_trips += (double)frame->weight * trips;
  loop->work += MAX(trips, bytes / 8);
  loop->entries += frame->count + 1;
  frame->count = 0;
}
