/* Recognises a call of an outermost marked loop that will make exactly the accesses of an earlier one.

   `ir/analysis/control_slice.py` finds the values that decide a call's branches and addresses. Those computed before
   the loop are hashed into its key. Those that it loads are noted here as it runs. A later call with that key, which
   finds the same values in memory, can show nothing new. A call whose course depends on what it wrote itself, or on
   code that cannot be seen, is spoiled as a model for others. */
#include "private.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
  MODELS = 1 << 12,
  MOST_STRETCHES = 256,
  LONGEST_STEP = 256,
  ACCESSES_PER_STRETCH = 256, /* with fewer, checking a call costs less than comparing it */
  BUFFER_BYTES = 1 << 16
};

/* Evenly spaced values that one access has loaded. */
typedef struct Stretch {
  uintptr_t first, last;
  size_t element, step; /* in bytes; one value alone has no step */
  uint64_t digest;
} Stretch;

typedef struct {
  Marked *loop;
  uint64_t key;
  Word count;
  Stretch stretches[MOST_STRETCHES];
} Model;

THREAD_LOCAL Word offlens_modeling;
Word checked_accesses;
static Word accesses_before_draft;
static Model *models[MODELS], *draft;

/* A stretch's digest is the sum of these. No term waits for the one before, so many are computed at once. */
static inline uint64_t term(uint64_t value, uintptr_t address) {
  unsigned __int128 product = (unsigned __int128)(value ^ 0xA0761D6478BD642Fu) * (address ^ 0xE7037ED1A0B428DBu);
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Of one element that lies at `address`, or did when it was copied to `value`. */
static inline uint64_t digest_of(const char *value, uintptr_t address, size_t bytes) {
  uint64_t digest = 0;
  for (size_t part = 0; part < bytes; part += 8) {
    uint64_t word = 0;
    memcpy(&word, value + part, MIN(bytes - part, 8));
    digest += term(word, address + part);
  }
  return digest;
}

/* With a copy of that for each of the usual sizes. */
static inline uint64_t digest_by_size(const char *value, uintptr_t address, size_t bytes) {
  if (bytes == 4) return digest_of(value, address, 4);
  return bytes == 8 ? digest_of(value, address, 8) : digest_of(value, address, bytes);
}

/* The kernel reads for us, since the memory may have been unmapped. */
static int is_unchanged(const Stretch *stretch) {
  static char buffer[BUFFER_BYTES];
  size_t element = stretch->element, step = stretch->step ? stretch->step : element;
  if (!step || step > BUFFER_BYTES) return 0;
  uint64_t digest = 0;
  for (uintptr_t at = stretch->first; at <= stretch->last; at += BUFFER_BYTES / step * step) {
    size_t bytes = MIN(stretch->last + element - at, BUFFER_BYTES / step * step);
    struct iovec to = {buffer, bytes}, from = {(void *)at, bytes};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)bytes) return 0;
    for (size_t done = 0; done < bytes; done += step) digest += digest_by_size(buffer + done, at + done, element);
  }
  return digest == stretch->digest;
}

static Model **place_of(const Marked *loop, uint64_t key) { return &models[mixed(key, (uintptr_t)loop) % MODELS]; }

int is_repeat(const Marked *loop, uint64_t key) {
  const Model *model = *place_of(loop, key);
  if (!model || model->loop != loop || model->key != key) return 0;
  for (Word at = 0; at < model->count; at++)
    if (!is_unchanged(&model->stretches[at])) return 0;
  return 1;
}

void start_model(Marked *loop, uint64_t key) {
  if (!draft) draft = NEW(Model);
  draft->loop = loop, draft->key = key, draft->count = 0;
  accesses_before_draft = checked_accesses;
  offlens_modeling = 1;
}

void finish_model(void) {
  if (offlens_modeling && checked_accesses - accesses_before_draft >= ACCESSES_PER_STRETCH * (1 + draft->count)) {
    Model **place = place_of(draft->loop, draft->key), *old = *place;
    *place = draft;
    draft = old;
  }
  offlens_modeling = 0;
}

static int holds(const Stretch *stretch, uintptr_t address) {
  if (address < stretch->first || address > stretch->last) return 0;
  return address == stretch->last || (address - stretch->first) % stretch->step == 0;
}

/* Whether the address is a stretch's next. The second address of a stretch sets its step. */
static int continues(const Stretch *stretch, uintptr_t address) {
  uintptr_t step = address - stretch->last;
  return stretch->step ? step == stretch->step : step >= stretch->element && step <= LONGEST_STEP;
}

void offlens_control_load(ControlLoad *own, uintptr_t address, size_t bytes) {
  if (was_written(address, bytes)) return (void)(offlens_modeling = 0);
  Stretch *stretch = own->call == levels[0].call ? own->stretch : 0;
  if (stretch && holds(stretch, address)) return;
  if (stretch && continues(stretch, address)) {
    stretch->step = address - stretch->last, stretch->last = address;
  } else {
    if (draft->count == MOST_STRETCHES) return (void)(offlens_modeling = 0);
    *own = (ControlLoad){levels[0].call, stretch = &draft->stretches[draft->count++]};
    *stretch = (Stretch){.first = address, .last = address, .element = bytes};
  }
  stretch->digest += digest_by_size((const char *)address, address, bytes);
}
