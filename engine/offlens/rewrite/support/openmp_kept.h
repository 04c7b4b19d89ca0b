#ifdef _OPENMP
static __inline__ void offlens_enter(struct offlens_block *block) {
  block->device = (char *)block->span.begin;
  {
    char *const bytes = block->device;
#pragma omp target enter data map(alloc : bytes[0 : block->span.end - block->span.begin])
    (void)bytes;
  }
}

static __inline__ void offlens_update(const struct offlens_block *block, struct offlens_span span, int to_device) {
  char *const bytes = (char *)span.begin;
  (void)block, (void)bytes;
  if (to_device) {
#pragma omp target update to(bytes[0 : span.end - span.begin])
  } else {
#pragma omp target update from(bytes[0 : span.end - span.begin])
  }
}

static __inline__ void offlens_leave(const struct offlens_block *block) {
  char *const bytes = block->device;
#pragma omp target exit data map(release : bytes[0 : block->span.end - block->span.begin])
  (void)bytes;
}

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak)) struct offlens_driver offlens_openmp = {offlens_enter, offlens_update, offlens_leave};
#ifdef __cplusplus
}
#endif

/* A span that is kept is already on the device when a `map` clause names it, so the clause copies nothing. */
static __inline__ void offlens_keep(struct offlens_span span, int is_read, const char *group) {
  struct offlens_block *block;
  offlens_hold(span, is_read, group, &offlens_openmp);
  if (span.writes && (block = offlens_find(span, &offlens_openmp)) != NULL)
    block->newer = offlens_hull(block->newer, span);
}
#else
static __inline__ void offlens_keep(struct offlens_span span, int is_read, const char *group) {
  (void)span, (void)is_read, (void)group;
}
#endif
