/* Inlined into the twin of a dependencies run. Outside marked loops each costs one test. */
#include "shadow.h"

#define HOOK __attribute__((always_inline))

typedef struct {
  Word level, trips; /* level counts from 1, and is 0 for a call that is not checked */
} Call;

#define FRAME ((uintptr_t)__builtin_frame_address(0))

HOOK void ol_begin(Marked *loop, Call *own, Word signature, Word key) {
  *own = (Call){loop->is_ignored ? 0 : offlens_begin(loop, signature, key, FRAME), 0};
}

HOOK void ol_spoil(void) { offlens_modeling = 0; }
HOOK Word ol_or_outermost(Word found, Call *own) { return found | (own->level == 1); }
HOOK Word ol_enter_region(void) { return offlens_region(FRAME); }
HOOK void ol_leave_region(Word outer) { offlens_region(outer); }
HOOK void ol_lock(Word change) { offlens_locks += change; }
HOOK Word ol_mix(Word hash, Word value) { return mixed(hash, value); }
HOOK void ol_body(Call *own) { own->trips++; }
HOOK Word ol_depth(void) { return offlens_levels; }

#define WHEN(condition, name, parameters, call) \
  HOOK void name parameters { \
    if (condition) call; \
  }

WHEN(own->level > 0, ol_next, (Call *own), own->level = offlens_next(own->level))
WHEN(own->level, ol_end, (Call *own), offlens_end(own->level, own->trips))
WHEN(offlens_levels > depth, ol_unwound, (Word depth), offlens_end(depth + 1, -1))
WHEN(offlens_levels, ol_update, (Site *site, char *at, Word bytes), offlens_update(site, (uintptr_t)at, bytes))
WHEN(offlens_modeling && !idle, ol_control_load, (ControlLoad *own, char *at, Word bytes, Word idle),
     offlens_control_load(own, (uintptr_t)at, bytes))
WHEN(offlens_levels, ol_forget, (char *at, Word bytes), offlens_forget((uintptr_t)at, bytes))
WHEN(offlens_levels, ol_reached, (Site *site), offlens_reached(site))
WHEN(offlens_levels, ol_outside, (Site *site), offlens_outside(site))
WHEN(offlens_levels, ol_indirect, (Site *site, void *target), offlens_indirect(site, target))
WHEN(offlens_target == function, ol_entered, (void *function), offlens_target = 0)

/* A complex number is checked as two words, since an access that fills one cell is much cheaper than any other. */
HOOK void ol_read(Site *site, char *at, Word bytes) {
  if (!offlens_levels) return;
  if (bytes == 8) offlens_read8(site, (uintptr_t)at);
  else if (bytes == 4) offlens_read4(site, (uintptr_t)at);
  else if (bytes == 16) offlens_read8(site, (uintptr_t)at), offlens_read8(site, (uintptr_t)at + 8);
  else offlens_read(site, (uintptr_t)at, bytes);
}

HOOK void ol_write(Site *site, char *at, Word bytes) {
  if (!offlens_levels) return;
  if (bytes == 16) offlens_write(site, (uintptr_t)at, 8), offlens_write(site, (uintptr_t)at + 8, 8);
  else offlens_write(site, (uintptr_t)at, bytes);
}

/* For an address that an unmarked inner loop does not move: reading it again in one iteration tells nothing. */
HOOK void ol_reread(Site *site, char *at, Word bytes) {
  if (!offlens_levels || (site->tick == offlens_tick && site->address == (uintptr_t)at)) return;
  site->tick = offlens_tick, site->address = (uintptr_t)at;
  ol_read(site, at, bytes);
}

HOOK void ol_random(Site *site) {
  ol_read(site, (char *)&offlens_random_state, 1);
  ol_write(site, (char *)&offlens_random_state, 1);
}
