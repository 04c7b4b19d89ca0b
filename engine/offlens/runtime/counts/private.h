/* Shared by the files of the counting runtime. */
#pragma once
#include "counts.h"

typedef struct Pages Pages;

/* Where objects are made: a call or local array in its context, or a unit's global. */
typedef struct Site {
  struct Site *next;
  Word id, owner, index; /* owner: a node's id, or minus a unit's key */
  Word count, bytes, largest;
  struct Flow *unwritten;
  Pages *spare_pages;
} Site;

struct Object {
  uintptr_t base, end;
  Word serial; /* rises with time of birth; 0 once gone */
  Site *site;
  struct Flow *flow;
  Pages *pages;
  int joined, is_heap;
  uint32_t priority;
  Object *left, *right;
};

/* Sites of the addresses that lie in no known object. */
extern Site small_blocks, stack_variables;
enum { STRETCH = 256 << 10 }; /* such memory is measured in pieces of this size */
enum { PAGE = 4096 };

typedef struct Hull {
  struct Hull *next;
  Site *site;
  uintptr_t low, high;
} Hull;

typedef struct GroupRecord {
  Group *group;
  Node *node;
  Word index; /* for the buffer of a call, minus one less the call's */
  Word writes, access_bytes, total_bytes;
  Object *object;
  Word serial; /* the object's; negative for a stretch of memory outside any */
  Site *site;
  int dirty;
  struct GroupRecord *next_dirty;
  Hull *hulls;
  struct Footprint *footprints;
  struct Flow *flows;
  struct Handover *handovers; /* to it */
  Word moves; /* from one stretch to the next */
  struct Parking *parking;
} GroupRecord;

/* Sums over measured calls, each times the number of calls that it stands for. */
typedef struct Footprint {
  struct Footprint *next;
  struct LoopRecord *loop;
  double bytes;
} Footprint;

typedef struct Transfer {
  struct Transfer *next;
  Site *site;
  double objects, needed, written, touched;
} Transfer;

typedef struct Overlap {
  struct Overlap *next;
  Word writer, other;
} Overlap;

typedef struct LoopRecord {
  Node *node;
  Word index, checks_overlap;
  Word measured, interval, next_window, last_window;
  double weight, weighted_trips, work, entries;
  Transfer *transfers;
  Overlap *overlaps;
} LoopRecord;

/* What one group touched of one object during one call. */
typedef struct {
  GroupRecord *group;
  Word serial, order, bytes;
  Site *site;
  uintptr_t low, high;
} Entry;

/* How one family's address moves from one iteration of one loop to the next. */
typedef struct Pattern {
  struct Pattern *next, *next_in_window;
  LoopRecord *loop;
  uint32_t present;
  Word addresses[LANES];
  Word stride, votes, first_address;
  double pairs, regular_pairs, jumps, lanes, occupied, sectors[3];
} Pattern;

/* A call of a loop that the runtime follows: to measure its spans, or because addresses are being traced. */
typedef struct {
  Loop *loop;
  LoopRecord *record;
  Word iteration, weight, born_before, events;
  Word window_start, window_weight;
  Pattern *patterns;
  Entry *entries;
  uint32_t *table;
  size_t count, capacity;
} Frame;

enum { DEEPEST_FRAME = 256 };

typedef struct Thread {
  struct Thread *next;
  Slot root;
  Word number;
  Node *nodes;
  Word order;
  uint64_t random;
  uintptr_t stack_low, stack_high;
  GroupRecord *first_dirty, **last_dirty;
  Frame frames[DEEPEST_FRAME];
} Thread;

extern THREAD_LOCAL Thread *self;
extern THREAD_LOCAL int busy; /* the runtime is on this thread's stack: a signal handler must not re-enter it */
extern Thread *threads;
extern Site *sites;
extern Word folded_contexts;

static inline Node *node_of(Word *words) { return (Node *)((char *)words - offsetof(Node, words)); }
static inline Slot *slots_of(Node *node) { return (Slot *)(node->words + node->shape->blocks); }
static inline Loop *loops_of(Node *node) { return (Loop *)(slots_of(node) + node->shape->calls); }
static inline Group *groups_of(Node *node) { return (Group *)(loops_of(node) + node->shape->loops); }
static inline Pattern **patterns_of(Node *node) { return (Pattern **)(groups_of(node) + node->shape->groups); }

static inline Word context_of(const GroupRecord *record) { return record && record->node ? record->node->id : 0; }

static inline Site *site_of_stretch(uintptr_t address) {
  return address >= self->stack_low && address < self->stack_high ? &stack_variables : &small_blocks;
}

/* threads.c: the call that this thread's outermost functions count as made from, or null. */
Slot *origin(void);

/* pausing.c */
extern int paused;
EXPORT void offlens_set_paused(int wanted);

/* objects.c */
extern atomic_flag objects_lock;
extern Word latest_serial;
void locate(GroupRecord *record, uintptr_t address);
Word bytes_to_end_of_object(uintptr_t address); /* 0 outside any */

/* spans.c */
void harvest(void);
Word accessed_bytes(const GroupRecord *record); /* harvested or not */
void settle(Frame *frame, Word trips);

/* frames.c */
void close_frames(Word depth);

/* windows.c */
void finish_window(Frame *frame);
void update_tracing(void);

/* reuse.c */
void write_reuses(FILE *file, Node *node, Word index);

/* flows.c */
void follow(GroupRecord *record, const Span *span);
void write_flows(FILE *file);

/* pages.c */
extern GroupRecord host_code; /* that is not instrumented */
void take_pages(GroupRecord *taker, Object *object, const Span *span);
void take_pages_of_stretch(GroupRecord *taker, const Span *span);
void share_pages(Object *object);
void release_pages(Object *object);

/* scatter.c */
Word bytes_per_page(const GroupRecord *record);

/* handovers.c */
enum Handed { HANDED_PAGES, ELEMENTS_READ, ELEMENTS_WRITTEN }; /* as in `collect/handovers.py` */
extern Word harvests;
void count_handover(GroupRecord *giver, GroupRecord *taker, Site *site, enum Handed kind, Word bytes);
void write_handovers(FILE *file);
