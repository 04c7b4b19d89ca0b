/* Threads launch on arrays of one group, and mark the whole group for their own accesses. */
#include "host.h"
#include <pthread.h>
enum { THREADS = 4, N = 64, STEPS = 20000 };
static long arrays[THREADS][N], wrong;

static void allocate(struct offlens_block *block) { block->device = malloc(block->span.end - block->span.begin); }
static void release(const struct offlens_block *block) { free(block->device); }
static void copy(const struct offlens_block *block, struct offlens_span span, int to_device) {
  char *host = (char *)span.begin, *device = block->device + (span.begin - block->span.begin);
  memcpy(to_device ? device : host, to_device ? host : device, span.end - span.begin);
}
static const struct offlens_driver driver = {allocate, copy, release};

static void launch(long *array) {
  const struct offlens_span span = OFFLENS_SPAN(array, 0, N, 1);
  offlens_lock();
  offlens_hold(span, 1, "all", &driver);
  struct offlens_block *block = offlens_find(span, &driver);
  block->newer = span;
  for (int i = 0; i < N; i++) ((long *)block->device)[i]++;
  offlens_unlock();
}

static void *work(void *given) {
  long *array = given;
  for (long step = 1; step <= STEPS; step++) {
    launch(array);
    offlens_host_writes("other, all");
    if (array[1]++ != 2 * step - 1) __atomic_add_fetch(&wrong, 1, __ATOMIC_RELAXED);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (int at = 0; at < THREADS; at++) pthread_create(&threads[at], NULL, work, arrays[at]);
  for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
  printf("%ld wrong\n", wrong);
}
