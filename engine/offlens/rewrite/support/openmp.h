/* Support for loops that were ported to OpenMP target. offlens wrote this file; it is yours to keep and change.
 * Kernels run on OpenMP's default device, which OMP_DEFAULT_DEVICE chooses, and on the host if there is none. */
#ifndef OFFLENS_OPENMP_H
#define OFFLENS_OPENMP_H
#define OFFLENS_INLINE inline
@hide
@host.h
@views.h

/* Whether the spans can be mapped together: those that meet must be the same, and only read. */
static __inline__ int offlens_disjoint(const struct offlens_span *spans, long count) {
  const struct offlens_span *one, *other;
  for (one = spans; one < spans + count; ++one)
    for (other = spans; other < one; ++other)
      if (offlens_meet(*one, *other))
        if (one->writes || other->writes || one->begin != other->begin || one->end != other->end) return 0;
  return 1;
}

@openmp_kept.h
@show
#endif
