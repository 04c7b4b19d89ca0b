#ifndef OFFLENS_ENDS_PART
#define OFFLENS_ENDS_PART
/* The first whole number that fails `i < bound`, or `i <= bound`. With a NaN all fail. */
#define OFFLENS_FAR (1L << 52)
static __inline__ long offlens_end_below(double bound) {
  if (!(bound > -OFFLENS_FAR && bound < OFFLENS_FAR)) return bound > 0 ? OFFLENS_FAR : -OFFLENS_FAR;
  return (long)bound + ((double)(long)bound < bound);
}
static __inline__ long offlens_end_after(double bound) {
  const long end = offlens_end_below(bound);
  return end + ((double)end <= bound);
}
/* A large `i` is rounded when it is compared with a `float`. */
static __inline__ long offlens_end_below_float(float bound) {
  long end = offlens_end_below(bound);
  while (end > -OFFLENS_FAR && (float)(end - 1) >= bound) --end;
  return end;
}
static __inline__ long offlens_end_after_float(float bound) {
  long end = offlens_end_below(bound);
  while (end < OFFLENS_FAR && (float)end <= bound) ++end;
  return end;
}
#endif
