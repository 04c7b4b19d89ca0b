/* Counts how often each ported loop ran on the device, and writes the capture:
     device IS_GPU NAME
     traffic LAUNCHES TO_DEVICE FROM_DEVICE SHARED_BLOCKS HAS_LOST_COUNT
     loop ON_DEVICE ON_HOST LINE FILE */
#include "traffic.h"

#include <string.h>

static struct Place {
  struct Place *next;
  const char *given; /* the program's own pointer to the name, by which a call is recognised */
  char *file;
  int line;
  Word calls[2]; /* on the host, and on the device */
} *places;
static atomic_flag places_lock = ATOMIC_FLAG_INIT;
struct Traffic traffic;
THREAD_LOCAL struct Call latest_call;

EXPORT void offlens_observe(const char *file, int line, int on_device) {
  latest_call = (struct Call){file, line};
  lock(&places_lock);
  struct Place *place = places;
  while (place && (place->line != line || place->given != file)) place = place->next;
  if (!place) {
    place = NEW(struct Place);
    *place = (struct Place){places, file, strcpy(reserve(strlen(file) + 1), file), line, {0, 0}};
    places = place;
  }
  place->calls[!!on_device]++;
  unlock(&places_lock);
}

__attribute__((constructor)) static void start(void) {
  traffic.follows_pages = take_variable("OFFLENS_FOLLOW_PAGES") != 0;
  traffic.counts_openmp = take_variable("OFFLENS_COUNT_OPENMP") != 0;
  capture_prepare();
}

__attribute__((destructor)) static void finish(void) {
  FILE *file = capture_begin();
  if (!file) return;
  if (traffic.device[0]) {
    fprintf(file, "device %d %s\n", traffic.is_gpu, traffic.device);
    fprintf(file, "traffic %ld %ld %ld %ld %d\n", (Word)traffic.launches, (Word)traffic.bytes_to[DEVICE],
            (Word)traffic.bytes_to[HOST], (Word)traffic.shared_blocks, traffic.has_lost_count);
  }
  for (const struct Place *place = places; place; place = place->next)
    fprintf(file, "loop %ld %ld %d %s\n", place->calls[1], place->calls[0], place->line, place->file);
  capture_end(file);
}
