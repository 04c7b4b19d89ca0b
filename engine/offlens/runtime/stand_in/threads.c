/* Runs the threads of a kernel on one thread of the host, from the last to the first, so that an order which the
 * serial loop relied on shows. A thread runs to its end or until it must wait. Then the next gets another stack. */
#include "stand_in.h"
#include "switching.h"

#include <string.h>
#include <sys/mman.h>

enum { STACK_BYTES = 1 << 20, FEWEST_WARP_THREADS = 32 }; /* a GPU's thread has at most half as much */
enum { STAGGER_BYTES = 320 };                             /* keeps the tops of the stacks apart in the cache */

/* Threads that wait for each other. Those that have ended are not waited for. */
struct Group {
  unsigned running, waiting, round;
};

static struct Fibre {
  struct Resumption resumption;
  int is_made, has_thread;
  struct offlens_triple thread;
  unsigned rank; /* of the thread in its block */
  const struct Group *awaited;
  unsigned awaited_round;
} fibres[MOST_BLOCK_THREADS], *current, *unused; /* this block has needed none from `unused` on */

EXPORT struct offlens_position offlens_running;
static const struct offlens_launch *kernel;
static const void *kernel_arguments;
static char *stacks;
static struct Fibre launcher; /* the stack that runs one block after the other */
static unsigned unstarted;
static struct offlens_triple next_thread;
static struct Group block, warps[MOST_BLOCK_THREADS / FEWEST_WARP_THREADS];
/* Two rounds take turns, since one thread may give its next value before another has read the last. */
static _Alignas(64) char exchanged[2][MOST_BLOCK_THREADS * OFFLENS_MOST_EXCHANGED_BYTES];

void reserve_stacks(void) { stacks = resize(0, 0, (size_t)MOST_BLOCK_THREADS * STACK_BYTES); }

static void run_threads(void);

static void make(struct Fibre *fibre) {
  const size_t number = (size_t)(fibre - fibres);
  char *stack = stacks + number * STACK_BYTES;
  mprotect(stack, page_bytes(), PROT_NONE);
  prepare(&fibre->resumption, run_threads, stack, STACK_BYTES - number % 256 * STAGGER_BYTES);
  fibre->is_made = 1;
}

/* Returns the launcher if no thread of the block can go on. */
static inline struct Fibre *next_fibre(void) {
  if (unstarted) {
    if (!unused->is_made) make(unused);
    return unused++;
  }
  struct Fibre *fibre = current;
  do {
    if (++fibre == unused) fibre = fibres;
    if (fibre->has_thread && fibre->awaited->round != fibre->awaited_round) return fibre;
  } while (fibre != current);
  return &launcher;
}

static void give_way(void) {
  struct Fibre *const leaving = current;
  current = next_fibre();
  offlens_running.thread = current->thread;
  switch_stacks(&leaving->resumption, &current->resumption);
}

static void release_if_complete(struct Group *group) {
  if (group->waiting && group->waiting == group->running) group->waiting = 0, group->round++;
}

static struct Group *own_warp(void) { return &warps[current->rank >> __builtin_ctz(kernel->warp_threads)]; }

static void wait_for(struct Group *group) {
  current->awaited = group, current->awaited_round = group->round;
  group->waiting++;
  release_if_complete(group);
  give_way();
}

EXPORT void offlens_stand_in_wait_for_block(void) { wait_for(&block); }

EXPORT const void *offlens_stand_in_exchange(const void *value, size_t bytes) {
  const unsigned lane = current->rank & (kernel->warp_threads - 1);
  char *values = exchanged[own_warp()->round % 2] + (current->rank - lane) * OFFLENS_MOST_EXCHANGED_BYTES;
  /* A GPU gives anything for a lane that is not there. Here all its bits are set. */
  if (!own_warp()->waiting) memset(values, 0xff, kernel->warp_threads * bytes);
  memcpy(values + lane * bytes, value, bytes);
  wait_for(own_warp());
  return values;
}

static struct offlens_triple last_in(struct offlens_triple size) {
  return (struct offlens_triple){size.x - 1, size.y - 1, size.z - 1};
}

/* Returns false after the first position. */
static int step_back(struct offlens_triple *at, const struct offlens_triple *size) {
  if (at->x--) return 1;
  at->x = size->x - 1;
  if (at->y--) return 1;
  at->y = size->y - 1;
  return at->z-- != 0;
}

static void run_threads(void) {
  for (;; give_way()) {
    current->has_thread = 1;
    while (unstarted) {
      current->rank = --unstarted;
      offlens_running.thread = current->thread = next_thread;
      step_back(&next_thread, &kernel->block_size);
      kernel->run_thread(kernel_arguments);
      block.running--, own_warp()->running--;
      release_if_complete(&block), release_if_complete(own_warp());
    }
    current->has_thread = 0;
  }
}

static int run_block(unsigned threads) {
  block = (struct Group){threads, 0, 0};
  for (unsigned first = 0, warp = 0; first < threads; first += kernel->warp_threads)
    warps[warp++] = (struct Group){MIN(kernel->warp_threads, threads - first), 0, 0};
  unstarted = threads, next_thread = last_in(kernel->block_size);
  current = &launcher, unused = fibres;
  give_way();
  return !block.running;
}

int run_kernel(const struct offlens_launch *launch, const void *arguments) {
  const struct offlens_triple size = launch->block_size;
  kernel = launch, kernel_arguments = arguments;
  offlens_running = (struct offlens_position){{0, 0, 0}, last_in(launch->grid_size), size, launch->grid_size};
  do {
    if (!run_block(size.x * size.y * size.z)) return 0;
  } while (step_back(&offlens_running.block, &launch->grid_size));
  return 1;
}
