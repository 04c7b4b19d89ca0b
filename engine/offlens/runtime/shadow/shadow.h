/* The dependence runtime, as both the library and the hooks inlined into the twin see it.
   `ir/instrument/shadowing.py` emits the tables of Site, Variable and Marked, using the sizes asserted below. */
#pragma once
#include "../common/support.h"

enum { LEVELS = 8 }; /* marked loops that can be checked one inside another */

typedef struct Site Site;

/* The writes to one variable during one call of the loop at one level. */
typedef struct Writes {
  struct Writes *next;
  Word call, iteration, iterations, uneven;
  uint64_t digest, first_digest; /* of the addresses written by this iteration, and by the first */
  Site *source, *sink; /* of the first write over an earlier iteration's */
  Word distance;
} Writes;

typedef struct {
  Writes levels[LEVELS];
} Variable;

enum Sharing { SHARED, GUARDED, OWN }; /* between the threads of an OpenMP loop */

/* An access, a call of other code, or a branch. */
struct Site {
  Word key, operator, is_scratch; /* scratch: nothing reads it after the loop */
  Word sharing;                   /* an enum Sharing */
  Variable *variable;
  Word id;
  uint64_t seen; /* a bit for each marked loop that was being checked when this ran */
  struct Finding *findings;
  uintptr_t address; /* of its last read, and when */
  Word tick;
  Word reduced_in; /* the call for which it was last reported as a reduction */
};

typedef struct Marked {
  Word key, bit, unlimited, is_openmp;
  Word is_ignored; /* this run does not check it, or checks it no more */
  Word calls, checked, too_large, conflicts, retired;
  uint64_t *signatures;
  struct Marked *next;
} Marked;

/* A load whose value decides a branch or an address. */
typedef struct {
  Word call;
  struct Stretch *stretch;
} ControlLoad;

enum { REPEATED = -1 }; /* the level of a call that makes the accesses of an earlier one */

static inline uint64_t mixed(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15u + 1;
  return hash ^ hash >> 32;
}

_Static_assert(sizeof(Variable) == 80 * sizeof(Word), "VARIABLE_WORDS");
_Static_assert(sizeof(Site) == 11 * sizeof(Word), "SITE_WORDS");
_Static_assert(sizeof(Marked) == 12 * sizeof(Word), "MARKED_WORDS");

extern EXPORT THREAD_LOCAL Word offlens_levels; /* marked loops that this thread is checking */
extern EXPORT THREAD_LOCAL void *offlens_target; /* of a call through a pointer, until counted code is entered */
extern EXPORT Word offlens_random_state;
extern EXPORT Word offlens_tick; /* changes with every iteration of a checked loop, and is never reset */

extern EXPORT THREAD_LOCAL Word offlens_locks; /* that this thread holds */
extern EXPORT THREAD_LOCAL Word offlens_modeling; /* whether later calls may be compared with the running one */

EXPORT uintptr_t offlens_region(uintptr_t frame);
EXPORT Word offlens_begin(Marked *loop, uint64_t signature, uint64_t key, uintptr_t frame);
EXPORT Word offlens_next(Word level); /* 0 once the call is no longer checked */
EXPORT void offlens_end(Word level, Word trips);
EXPORT void offlens_read(Site *site, uintptr_t address, size_t bytes);
EXPORT void offlens_read4(Site *site, uintptr_t address);
EXPORT void offlens_read8(Site *site, uintptr_t address);
EXPORT void offlens_write(Site *site, uintptr_t address, size_t bytes);
EXPORT void offlens_update(Site *site, uintptr_t address, size_t bytes);
EXPORT void offlens_control_load(ControlLoad *own, uintptr_t address, size_t bytes);
EXPORT void offlens_forget(uintptr_t address, size_t bytes);
EXPORT void offlens_reached(Site *site);
EXPORT void offlens_outside(Site *site);
EXPORT void offlens_indirect(Site *site, void *target);
