/* In some calls of a ported loop, the serial loop runs first on the same data, and both results are written out.
 *
 * The file `results` holds, for each span: loop, position, whether it is the port's, size (four int64), and the bytes.
 * The file `tallies` holds a line for each loop: number, calls, launches, seconds, whether on a GPU, device. */
#define _POSIX_C_SOURCE 200809L
#include "probe.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* As in the port's header. */
struct offlens_span {
  uintptr_t begin, end;
  int writes;
};

enum { MOST_LOOPS = 4096, BYTES_PER_LOOP = 64 << 20 };

static struct tally {
  int loop;
  long calls, launches, bytes;
  double seconds;
} tallies[MOST_LOOPS];
static char device_name[256], **saved;
static int has_launched, ran_on_gpu;
static double started_s;

static void fail(const char *what) {
  fprintf(stderr, "A probe of offlens failed: %s\n", what);
  abort();
}

static FILE *open_in_folder(const char *name, const char *mode) {
  char path[4096];
  FILE *file;
  snprintf(path, sizeof path, "%s/%s", getenv("OFFLENS_PROBE_FOLDER"), name);
  if ((file = fopen(path, mode)) == NULL) fail("the results of the verification cannot be written");
  return file;
}

static struct tally *tally_of(int loop) {
  struct tally *tally = tallies;
  while (tally->loop && tally->loop != loop && tally < tallies + MOST_LOOPS - 1) ++tally;
  tally->loop = loop;
  return tally;
}

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Calls 1, 2, 4, 8 and so on, while there is room. */
int offlens_probe_wants(int loop, int has_iterations) {
  struct tally *tally = tally_of(loop);
  if (!has_iterations) return 0;
  ++tally->calls;
  return !(tally->calls & (tally->calls - 1)) && tally->bytes < BYTES_PER_LOOP;
}

void offlens_probe_save(const struct offlens_span *spans, int count) {
  if ((saved = calloc((size_t)count + 1, sizeof *saved)) == NULL) fail("out of memory");
  for (int at = 0; at < count; ++at) {
    const size_t bytes = spans[at].end - spans[at].begin;
    if ((saved[at] = malloc(bytes + 1)) == NULL) fail("out of memory");
    if (bytes) memcpy(saved[at], (const void *)spans[at].begin, bytes);
  }
}

void offlens_probe_restore(const struct offlens_span *spans, int count) {
  for (int at = 0; at < count; ++at) {
    if (spans[at].end > spans[at].begin) memcpy((void *)spans[at].begin, saved[at], spans[at].end - spans[at].begin);
    free(saved[at]);
  }
  free(saved);
}

void offlens_probe_record(int loop, int is_port, const struct offlens_span *spans, int count) {
  FILE *file = open_in_folder("results", "ab");
  for (int at = 0; at < count; ++at) {
    const int64_t head[] = {loop, at, is_port, (int64_t)(spans[at].end - spans[at].begin)};
    fwrite(head, sizeof head, 1, file);
    if (head[3]) fwrite((const void *)spans[at].begin, 1, (size_t)head[3], file);
    tally_of(loop)->bytes += head[3];
  }
  if (ferror(file) | fclose(file)) fail("the results of the verification cannot be written");
}

void offlens_probe_start(void) {
  has_launched = 0;
  started_s = now_s();
}

void offlens_probe_stop(int loop) {
  tally_of(loop)->seconds += now_s() - started_s;
  tally_of(loop)->launches += has_launched;
}

void offlens_probe_launched(int is_gpu, const char *device) {
  has_launched = 1;
  ran_on_gpu = is_gpu;
  snprintf(device_name, sizeof device_name, "%s", device);
}

__attribute__((destructor)) static void write_tallies(void) {
  FILE *file = open_in_folder("tallies", "w");
  for (const struct tally *row = tallies; row < tallies + MOST_LOOPS && row->loop; ++row)
    fprintf(file, "%d %ld %ld %.0fe-9 %d %s\n", row->loop, row->calls, row->launches, row->seconds * 1e9, ran_on_gpu,
            device_name); /* with no decimal point, which the program's locale would spell */
  fclose(file);
}
