/* Four of the kernels in `kernels.c`, as they were launched when they were timed: a work-item per iteration. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define ARRAY(k) (all + (k) * nodes)
#define KERNEL(name) \
  static void name##_item(global double *all, long nodes, global const long *list, long jp, long kp, long i); \
  kernel void name(global double *all, long nodes, global const long *list, long jp, long count) { \
    if (get_global_id(0) < count) name##_item(all, nodes, list, jp, jp * jp, get_global_id(0)); \
  } \
  static void name##_item(global double *all, long nodes, global const long *list, long jp, long kp, long i)

#define e ARRAY(0)[i]
#define q ARRAY(1)[i]
#define eo ARRAY(2)[i]
#define dv (ARRAY(3)[i] - 1)
#define old (ARRAY(4)[i] + ARRAY(5)[i])
#define work ARRAY(6)[i]
#define ph ARRAY(7)[i]
#define pn ARRAY(8)[i]
static double clamped(double value) { return fmax(fabs(value) < 1e-7 ? 0 : value, -1e15); }

KERNEL(energy1) { e = eo - 0.5 * dv * old + 0.5 * work; }
KERNEL(energy2) { q = dv > 0 ? 0 : sqrt(ph * e); }
KERNEL(energy3) { e += 0.5 * dv * (3 * old - 4 * (ph + q)); }
KERNEL(energy4) { e = clamped(e + 0.5 * work); }
KERNEL(energy5) { e = clamped(e - (7 * old - 8 * (ph + q) + pn + (dv > 0 ? 0 : sqrt(pn * e))) * dv / 6); }
KERNEL(energy6) { if (dv <= 0) q = sqrt(pn * e); }

#define CORNER(c) (i + ((c) & 1) + ((c) >> 1 & 1) * jp + ((c) >> 2) * kp)
#define D(v, a, b) (ARRAY(v)[CORNER(a)] - ARRAY(v)[CORNER(b)])
#define TERM(u, v, w, a, b, c, d, f, g) (D(u, 7, a) + D(u, b, 0)) * (D(v, c, d) * D(w, f, g) - D(w, c, d) * D(v, f, g))
#define TRIPLE(a, b, c, d, f, g) \
  (TERM(0, 1, 2, a, b, c, d, f, g) + TERM(1, 2, 0, a, b, c, d, f, g) + TERM(2, 0, 1, a, b, c, d, f, g))
KERNEL(vol3d) { ARRAY(3)[i] = (TRIPLE(1, 6, 7, 2, 3, 0) + TRIPLE(2, 5, 7, 4, 6, 0) + TRIPLE(4, 3, 7, 1, 5, 0)) / 12; }

/* OpenCL 1.2 has no atomic addition of doubles. That of 64-bit integers moves the same bytes. */
KERNEL(nodal_accumulation_3d) {
  i = list[i];
  const double share = 0.125 * ARRAY(1)[i];
  for (int corner = 0; corner < 8; corner++) atom_add((global long *)all + CORNER(corner), as_long(share));
}

KERNEL(matvec_3d_stencil) {
  i = list[i];
  double sum = ARRAY(2)[i] * all[i];
#pragma unroll
  for (int m = 0; m < 13; m++) {
    const long away = (1 - m / 9) * kp + (1 - m / 3 % 3) * jp + 1 - m % 3;
    sum += ARRAY(3 + m)[i] * all[i - away] + ARRAY(3 + m)[i + away] * all[i + away];
  }
  ARRAY(1)[i] = sum;
}
