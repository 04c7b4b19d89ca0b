#ifndef OFFLENS_KEPT_PART
#define OFFLENS_KEPT_PART
#ifdef __cplusplus
extern "C" {
#endif
/* ---- Data that stays on the device ----
 *
 * A kernel leaves an array on the device if it names a group for it, and the host's copy then goes out of date.
 * Host code that touches such an array must say so first, after the last kernel before it:
 *
 *   offlens_host_reads("u, v");         it reads arrays of these groups, which stay on the device too
 *   offlens_host_writes("u");           it changes or frees them, so the next kernel copies them in again
 *   OFFLENS_HOST_READS(u[i]);           it reads this element alone
 *   OFFLENS_HOST_WRITES(u[i]);          it changes this element alone
 *   offlens_subscripts_may_change();    it changes an array of subscripts that the host has checked for a kernel
 *
 * In a build without a device, no array is ever there, and these return at once. */

struct offlens_block;

struct offlens_driver {
  void (*allocate)(struct offlens_block *);
  void (*copy)(const struct offlens_block *, struct offlens_span, int to_device);
  void (*release)(const struct offlens_block *);
};

enum { OFFLENS_MOST_PATCHES = 16 };

/* A piece of the host's memory that has a copy on the device. */
struct offlens_block {
  struct offlens_span span, newer; /* `newer` is what kernels have written since the last copy back */
  struct offlens_span room;        /* that the span may grow to, if the driver has allocated more */
  char *device;                    /* where the span begins there */
  const struct offlens_driver *driver;
  const char *group;
  struct offlens_span patches[OFFLENS_MOST_PATCHES]; /* elements that the host has written since the last kernel */
  int patch_count;
  struct offlens_block *next;
};

struct offlens_keeping {
  struct offlens_block *blocks;
  long block_count, epoch; /* the epoch goes up whenever subscripts may change */
  char is_locked;
};

extern struct offlens_keeping offlens_kept;
extern __thread int offlens_lock_depth;
__attribute__((weak)) struct offlens_keeping offlens_kept;
__attribute__((weak)) __thread int offlens_lock_depth;
extern int offlens_yield(void) __asm__("sched_yield");

/* A thread holds the lock from offlens_hold until it has launched its kernel. It may take it more than once. */
static __inline__ void offlens_lock(void) {
  if (offlens_lock_depth++ == 0)
    while (__atomic_test_and_set(&offlens_kept.is_locked, __ATOMIC_ACQUIRE)) offlens_yield();
}

static __inline__ void offlens_unlock(void) {
  if (--offlens_lock_depth == 0) __atomic_clear(&offlens_kept.is_locked, __ATOMIC_RELEASE);
}

static __inline__ int offlens_keeps_nothing(void) { return !__atomic_load_n(&offlens_kept.block_count, __ATOMIC_ACQUIRE); }

static __inline__ struct offlens_span offlens_within(struct offlens_span span, uintptr_t begin, uintptr_t end) {
  if (span.begin < begin) span.begin = begin;
  if (span.end > end) span.end = end;
  if (span.end < span.begin) span.end = span.begin;
  return span;
}

/* Copies back what is newer on the device in a span, around the patches from the given one on. */
static __inline__ void offlens_fetch(const struct offlens_block *block, struct offlens_span span, int patch) {
  span = offlens_within(span, block->newer.begin, block->newer.end);
  while (patch < block->patch_count && !offlens_meet(block->patches[patch], span)) ++patch;
  if (patch < block->patch_count) {
    offlens_fetch(block, offlens_within(span, span.begin, block->patches[patch].begin), patch + 1);
    offlens_fetch(block, offlens_within(span, block->patches[patch].end, span.end), patch + 1);
  } else if (span.begin != span.end) {
    block->driver->copy(block, span, 0);
  }
}

enum offlens_action { OFFLENS_LEAVE = 0, OFFLENS_FETCH = 1, OFFLENS_DROP = 2, OFFLENS_FETCH_AND_DROP = 3 };

/* Returns the link to the next block. */
static __inline__ struct offlens_block **offlens_act(struct offlens_block **link, int action) {
  struct offlens_block *block = *link;
  if (action & OFFLENS_FETCH) {
    offlens_fetch(block, block->span, 0);
    block->newer.end = block->newer.begin;
  }
  if (!(action & OFFLENS_DROP)) return &block->next;
  *link = block->next;
  block->driver->release(block);
  free(block);
  __atomic_sub_fetch(&offlens_kept.block_count, 1, __ATOMIC_RELEASE);
  return link;
}

static __inline__ void offlens_act_in(struct offlens_span span, int action) {
  struct offlens_block **link = &offlens_kept.blocks;
  if (offlens_keeps_nothing()) return;
  offlens_lock();
  while (*link) link = offlens_act(link, offlens_meet((*link)->span, span) ? action : (int)OFFLENS_LEAVE);
  offlens_unlock();
}

/* Whether a name is in a list such as "u, v". */
static __inline__ int offlens_is_listed(const char *name, const char *list) {
  const size_t length = strlen(name);
  while (*list) {
    if (strcspn(list, ", ") == length && !strncmp(list, name, length)) return 1;
    list += strcspn(list, ", ");
    list += strspn(list, ", ");
  }
  return 0;
}

static __inline__ void offlens_act_on(const char *groups, int action) {
  struct offlens_block **link = &offlens_kept.blocks;
  if (offlens_keeps_nothing()) return;
  offlens_lock();
  while (*link) link = offlens_act(link, offlens_is_listed((*link)->group, groups) ? action : (int)OFFLENS_LEAVE);
  offlens_unlock();
}

static __inline__ void offlens_host_reads(const char *groups) { offlens_act_on(groups, OFFLENS_FETCH); }
static __inline__ void offlens_host_writes(const char *groups) { offlens_act_on(groups, OFFLENS_FETCH_AND_DROP); }

/* Ahead of `free(pointer)`: as offlens_host_writes, but what the pointer itself leads to is not copied back. */
static __inline__ void offlens_forget_at(uintptr_t address, const char *groups) {
  struct offlens_span first_byte;
  first_byte.begin = address, first_byte.end = address + 1, first_byte.writes = 1;
  offlens_act_in(first_byte, OFFLENS_DROP);
  offlens_host_writes(groups);
}
#define OFFLENS_HOST_FREES(pointer, groups) offlens_forget_at((uintptr_t)(pointer), groups)

/* Brings the host up to date in the blocks that meet a span. If it will write there, they are given up. */
static __inline__ void offlens_hand_back(struct offlens_span span) {
  offlens_act_in(span, span.writes ? OFFLENS_FETCH_AND_DROP : OFFLENS_FETCH);
}

/* Brings all of the host's memory up to date. */
static __inline__ void offlens_update_host(void) {
  struct offlens_span everything;
  everything.begin = 0, everything.end = ~(uintptr_t)0, everything.writes = 0;
  offlens_hand_back(everything);
}

/* Returns whether the block had room to note that the host writes the element. */
static __inline__ int offlens_patch(struct offlens_block *block, struct offlens_span element) {
  int at;
  element = offlens_within(element, block->span.begin, block->span.end);
  for (at = 0; at < block->patch_count; ++at)
    if (block->patches[at].begin <= element.begin && element.end <= block->patches[at].end) return 1;
  if (block->patch_count == OFFLENS_MOST_PATCHES) return 0;
  block->patches[block->patch_count++] = element;
  return 1;
}

static __inline__ void offlens_host_uses(uintptr_t address, size_t bytes, int writes) {
  struct offlens_block **link = &offlens_kept.blocks;
  struct offlens_span element;
  if (offlens_keeps_nothing()) return;
  element.begin = address, element.end = address + bytes, element.writes = writes;
  offlens_lock();
  while (*link) {
    const int is_hit = offlens_meet((*link)->span, element);
    if (is_hit) offlens_fetch(*link, element, 0);
    link = offlens_act(link, is_hit && writes && !offlens_patch(*link, element) ? OFFLENS_FETCH_AND_DROP : OFFLENS_LEAVE);
  }
  offlens_unlock();
}

#define OFFLENS_HOST_READS(...) offlens_host_uses((uintptr_t)&(__VA_ARGS__), sizeof(__VA_ARGS__), 0)
#define OFFLENS_HOST_WRITES(...) offlens_host_uses((uintptr_t)&(__VA_ARGS__), sizeof(__VA_ARGS__), 1)

static __inline__ void offlens_subscripts_may_change(void) { __atomic_add_fetch(&offlens_kept.epoch, 1, __ATOMIC_SEQ_CST); }

/* These stand after the declaration of a local variable, and act just before it ends, however its scope is left. */
static __inline__ void offlens_reads_at_end(const char *const *groups) { offlens_host_reads(*groups); }
static __inline__ void offlens_writes_at_end(const char *const *groups) { offlens_host_writes(*groups); }
static __inline__ void offlens_changes_at_end(const char *const *none) { (void)none, offlens_subscripts_may_change(); }
static __inline__ void offlens_drop_at_end(const struct offlens_span *span) {
  offlens_act_in(*span, span->writes ? OFFLENS_FETCH_AND_DROP : OFFLENS_DROP);
}

#define OFFLENS_AT_END(function, type, variable) \
  const type function##_##variable __attribute__((cleanup(function), unused))
#define OFFLENS_HOST_READS_AT_END_OF(variable, groups) OFFLENS_AT_END(offlens_reads_at_end, char *const, variable) = groups
#define OFFLENS_HOST_WRITES_AT_END_OF(variable, groups) OFFLENS_AT_END(offlens_writes_at_end, char *const, variable) = groups
#define OFFLENS_SUBSCRIPTS_CHANGE_AT_END_OF(variable) OFFLENS_AT_END(offlens_changes_at_end, char *const, variable) = ""

static __inline__ struct offlens_span offlens_bytes_at(uintptr_t address, size_t bytes, int writes) {
  struct offlens_span span;
  span.begin = address, span.end = address + bytes, span.writes = writes;
  return span;
}

/* The variable is itself kept, and its block must not outlive it. The second is for one that has a destructor. */
#define OFFLENS_FORGET_AT_END_OF(variable) \
  OFFLENS_AT_END(offlens_drop_at_end, struct offlens_span, variable) = offlens_bytes_at((uintptr_t)&variable, sizeof variable, 0)
#define OFFLENS_HAND_BACK_AT_END_OF(variable) \
  OFFLENS_AT_END(offlens_drop_at_end, struct offlens_span, variable) = offlens_bytes_at((uintptr_t)&variable, sizeof variable, 1)

/* Returns the block that holds a span, up to date on the device, or null. */
static __inline__ struct offlens_block *offlens_find(struct offlens_span span, const struct offlens_driver *driver) {
  struct offlens_block *block;
  if (offlens_keeps_nothing()) return NULL;
  offlens_lock();
  block = offlens_kept.blocks;
  while (block && (span.begin < block->span.begin || span.end > block->span.end || block->driver != driver))
    block = block->next;
  while (block && block->patch_count) driver->copy(block, block->patches[--block->patch_count], 1);
  offlens_unlock();
  return block;
}

/* Widens a block within its room, as for a stencil's edges. Only what is new to it is copied. */
static __inline__ void offlens_grow(struct offlens_block *block, struct offlens_span hull) {
  const struct offlens_span below = offlens_within(hull, hull.begin, block->span.begin);
  const struct offlens_span above = offlens_within(hull, block->span.end, hull.end);
  offlens_act_in(below, OFFLENS_FETCH_AND_DROP);
  offlens_act_in(above, OFFLENS_FETCH_AND_DROP);
  block->device -= below.end - below.begin;
  block->span = hull;
  if (below.begin != below.end) block->driver->copy(block, below, 1);
  if (above.begin != above.end) block->driver->copy(block, above, 1);
}

/* Makes sure that one block holds a span. Without a group, the host is brought up to date there instead. */
static __inline__ void offlens_hold(struct offlens_span span, int is_read, const char *group,
                                    const struct offlens_driver *driver) {
  struct offlens_span hull = span;
  struct offlens_block *block;
  if (!group) offlens_hand_back(span);
  if (!group || span.begin == span.end || offlens_find(span, driver)) return;
  offlens_lock();
  for (block = offlens_kept.blocks; block; block = block->next)
    if (offlens_meet(block->span, span)) hull = offlens_hull(hull, block->span), is_read = 1;
  for (block = offlens_kept.blocks; block; block = block->next)
    if (offlens_meet(block->span, span) && block->driver == driver && block->room.begin <= hull.begin &&
        hull.end <= block->room.end) {
      offlens_grow(block, hull);
      offlens_unlock();
      return;
    }
  offlens_act_in(hull, OFFLENS_FETCH_AND_DROP);
  if ((block = (struct offlens_block *)calloc(1, sizeof *block)) == NULL) offlens_fail("out of memory");
  block->span = hull;
  block->driver = driver;
  block->group = group;
  block->next = offlens_kept.blocks;
  offlens_kept.blocks = block;
  __atomic_add_fetch(&offlens_kept.block_count, 1, __ATOMIC_RELEASE);
  driver->allocate(block);
  if (is_read) driver->copy(block, hull, 1);
  offlens_unlock();
}

/* ---- What the host has found by going through a kernel's subscripts, for its latest few sets of inputs ---- */

enum { OFFLENS_MEMO_SETS = 32, OFFLENS_MEMO_LONGS = 32 };

struct offlens_memo {
  struct {
    long epoch, inputs[OFFLENS_MEMO_LONGS], results[2 * OFFLENS_MEMO_LONGS];
  } sets[OFFLENS_MEMO_SETS];
  int current, oldest, is_new;
  size_t used_bytes;
};

/* Whether the host must go through the subscripts. Either way, OFFLENS_REMEMBER follows for each result. */
static __inline__ int offlens_is_new(struct offlens_memo *memo, const long *inputs, long count) {
  const long epoch = __atomic_load_n(&offlens_kept.epoch, __ATOMIC_SEQ_CST) + 1;
  const size_t bytes = (size_t)count * sizeof(long);
  memo->used_bytes = 0;
  for (memo->current = 0; memo->current < OFFLENS_MEMO_SETS; ++memo->current)
    if (memo->sets[memo->current].epoch == epoch && !memcmp(memo->sets[memo->current].inputs, inputs, bytes))
      return memo->is_new = 0;
  memo->current = memo->oldest;
  memo->oldest = (memo->oldest + 1) % OFFLENS_MEMO_SETS;
  memo->sets[memo->current].epoch = epoch;
  memcpy(memo->sets[memo->current].inputs, inputs, bytes);
  return memo->is_new = 1;
}

/* Stores a result that has just been found, or else fetches the one that was stored. */
static __inline__ void offlens_remember(struct offlens_memo *memo, void *result, size_t bytes) {
  void *stored = (char *)memo->sets[memo->current].results + memo->used_bytes;
  memcpy(memo->is_new ? stored : result, memo->is_new ? result : stored, bytes);
  memo->used_bytes += bytes;
}
#define OFFLENS_REMEMBER(memo, result) offlens_remember(&memo, &result, sizeof result)
#ifdef __cplusplus
}
#endif
#endif
