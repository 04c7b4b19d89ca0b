/* Two maps may not overlap in part, as those of the inputs `x` and `x + 1` would. So each span that meets another
 * grows to hold both. It returns 1. */
static __inline__ int offlens_join(struct offlens_span *spans, long count) {
  struct offlens_span *one, *other;
  long round;
  for (round = 1; round < count; ++round)
    for (one = spans; one < spans + count; ++one)
      for (other = spans; other < one; ++other)
        if (offlens_meet(*one, *other)) *one = *other = offlens_hull(*one, *other);
  return 1;
}

/* Copies joined spans to the device, where the kernel's own maps then find them, or lets go of them. */
static __inline__ void offlens_map_joined(const struct offlens_span *spans, long count, int enters) {
  const struct offlens_span *one, *other;
  for (one = spans; one < spans + count; ++one)
    for (other = spans; other < one; ++other) {
      const char *const bytes = (const char *)one->begin;
      (void)bytes, (void)enters;
      if (!offlens_meet(*one, *other)) continue;
#ifdef _OPENMP
      if (enters) {
#pragma omp target enter data map(to : bytes[0 : one->end - one->begin])
      } else {
#pragma omp target exit data map(release : bytes[0 : one->end - one->begin])
      }
#endif
    }
}
