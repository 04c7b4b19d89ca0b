/* The probes of `probe.c` as subroutines: see `rewrite/fortran/probes.py`. One loop is probed at a time. */
#include "probe.c"

enum { MOST_SPANS = 1024 };

static struct offlens_span spans[MOST_SPANS];
static int span_count, is_comparing;

/* All arguments are 8 bytes wide. `compares` says whether this call can be compared, and then whether it is. */
void offlens_probe_begin_(const int64_t *loop, const int64_t *launches, int64_t *compares) {
  const int is_wanted = offlens_probe_wants((int)*loop, 1);
  tally_of((int)*loop)->launches += *launches != 0;
  *compares = is_comparing = is_wanted && *compares;
  span_count = 0;
}

void offlens_probe_add_(const int64_t *address, const int64_t *bytes) {
  if (span_count == MOST_SPANS) fail("a loop writes too many variables");
  spans[span_count++] = (struct offlens_span){(uintptr_t)*address, (uintptr_t)(*address + *bytes), 1};
}

void offlens_probe_before_serial_(void) { offlens_probe_save(spans, span_count); }

void offlens_probe_after_serial_(const int64_t *loop) {
  offlens_probe_record((int)*loop, 0, spans, span_count);
  offlens_probe_restore(spans, span_count);
}

void offlens_probe_end_(const int64_t *loop) {
  if (is_comparing) offlens_probe_record((int)*loop, 1, spans, span_count);
  is_comparing = 0;
}

/* The runtimes of GCC, LLVM and NVIDIA have this, for OpenACC too. */
int omp_get_num_devices(void) __attribute__((weak));

void offlens_probe_start_clock_(void) { offlens_probe_start(); }

void offlens_probe_stop_clock_(const int64_t *loop) {
  const int has_gpu = omp_get_num_devices && omp_get_num_devices() > 0;
  offlens_probe_launched(has_gpu, has_gpu ? "the default offload device" : "");
  offlens_probe_stop((int)*loop);
}
