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

/* Under a false `if` clause the host runs a kernel with one thread a team, so one team keeps the loop's order.
 * That is the default, and a runtime that lacks this function has no way to change it. */
#ifdef _OPENMP
extern void offlens_set_num_teams(int) __asm__("omp_set_num_teams") __attribute__((weak));
static __inline__ void offlens_one_team(void) {
  if (offlens_set_num_teams) offlens_set_num_teams(1);
}
#else
static __inline__ void offlens_one_team(void) {}
#endif

/* The port's own build defines this. Your old one may have OpenMP too, and runs on the CPU without a word. */
#if defined(OFFLENS_EXPECTS_GPU) && defined(_OPENMP)
extern int offlens_device_count(void) __asm__("omp_get_num_devices");
extern int offlens_has_looked_for_gpu;
__attribute__((weak)) int offlens_has_looked_for_gpu;
__attribute__((constructor)) static void offlens_look_for_gpu(void) {
  if (!offlens_has_looked_for_gpu++ && offlens_device_count() == 0) offlens_no_gpu();
}
#endif

@openmp_assert.h
@openmp_kept.h
@show
#endif
