/* Inlined into the twin. The instrumenter only inserts calls of these, and so never splits a block.
   Arguments named `own` are variables of the instrumented function, which end up in registers. */
#include "counts.h"

#define HOOK __attribute__((always_inline))

typedef struct {
  Word trips, next, open;
} Call;

typedef struct {
  uintptr_t low, high;
  Word bytes;
} Range;

HOOK Slot *ol_caller(void) { return offlens_slot; }
HOOK void ol_return(Slot *caller) { offlens_slot = caller; }

/* The compiler believes that `malloc` reads none of our memory. The barrier keeps the store. */
HOOK void ol_call(Word *words, Word slot) {
  offlens_slot = (Slot *)(words + slot);
  __asm__ volatile("" ::: "memory");
}

HOOK void ol_fork(void) { offlens_fork(); }

HOOK Word *ol_enter(Slot *caller, const Shape *shape) {
  Node *node = caller->last;
  if (RARELY(node->shape != shape)) node = offlens_context(shape);
  return node->words;
}

HOOK Word ol_depth(void) { return offlens_frames; }
HOOK void ol_unwound(Word *words, Word depth) { offlens_unwound(words, depth); }
HOOK void ol_local(char *base, Word bytes) { offlens_local((uintptr_t)base, bytes); }

HOOK void ol_count(Word *words, Word counter) { words[counter]++; }
HOOK void ol_zero(Word *own) { *own = 0; }
HOOK void ol_flush(Word *words, Word counter, Word *own) { words[counter] += *own; }

HOOK void ol_begin(Word *words, Word at, Call *own) {
  *own = (Call){0, NEVER, 0};
  if (RARELY((--((Loop *)(words + at))->countdown <= 0) | offlens_tracing)) *own = (Call){0, offlens_open(words, at), 1};
}

HOOK void ol_iterate(Word *words, Word at, Call *own) {
  if (RARELY(own->trips >= own->next)) own->next = offlens_iterate((Word)(words + at), own->trips);
}

HOOK void ol_end(Word *words, Word at, Call *own) {
  Loop *loop = (Loop *)(words + at);
  Word trips = own->trips;
  if (RARELY(trips < loop->least)) loop->least = trips;
  loop->longest = MAX(loop->longest, trips);
  loop->trips += trips;
  if (RARELY(++loop->finished % LANES == 0)) {
    loop->most = MAX(loop->most, loop->longest);
    loop->lockstep += loop->longest;
    loop->longest = 0;
  }
  if (RARELY(own->open)) offlens_close(loop, trips);
  own->open = 0;
}

HOOK void ol_reset(Range *own) { *own = (Range){UINTPTR_MAX, 0, 0}; }

HOOK void ol_widen(Range *own, char *address, Word from, Word to, Word bytes) {
  own->low = MIN(own->low, (uintptr_t)address + from);
  own->high = MAX(own->high, (uintptr_t)address + to);
  own->bytes += bytes;
}

HOOK void ol_touch(Word *words, Word at, Range *own) {
  Group *group = (Group *)(words + at);
  if (!own->bytes) return;
  if (RARELY(own->low < group->from || own->high > group->to)) {
    offlens_bind(words, at, own->low, own->high, own->bytes);
    return;
  }
  group->low = MIN(group->low, own->low);
  group->high = MAX(group->high, own->high);
  group->bytes += own->bytes;
}

HOOK void ol_reuse(Word *words, Word at, char *address) {
  Group *group = (Group *)(words + at);
  uintptr_t line = (uintptr_t)address >> 6;
  if (RARELY(++group->clock >= group->next_watch || group->watched[line % WATCHES] == line)) offlens_reuse(group, line);
}

/* An access at a fixed stride keeps only its last address, which leaves the loop free to vectorise. */
HOOK void ol_keep(char **own, char *address) { *own = address; }

HOOK void ol_sweep(Word *words, Word family, Call *call, Range *own, char **last, Word *count, Word stride, Word from,
                   Word to, Word bytes) {
  if (!*count) return;
  uintptr_t end = (uintptr_t)*last, first = end - (uintptr_t)stride * (*count - 1);
  own->low = MIN(own->low, (stride < 0 ? end : first) + from);
  own->high = MAX(own->high, (stride < 0 ? first : end) + to);
  own->bytes += bytes * *count;
  if (RARELY(call->open)) offlens_trace_sweep((Word)words, family, first, stride, *count);
}

HOOK void ol_trace(Word *words, Word family, Word count, char *a, char *b, char *c, char *d) {
  if (RARELY(offlens_tracing)) offlens_trace((Word)words, family, count, (Word)a, (Word)b, (Word)c, (Word)d);
}
