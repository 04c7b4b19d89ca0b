/* The sequential loops behind timings.csv, written from the descriptions of the measured kernels.

     kernels NAME REPEATS SIZE...

   A comment marks each loop that was a GPU kernel: `kernel` for our own thread mapping, `kernel outer`
   where only that loop was parallel, `kernel atomic` where its sums were atomics.
   Inputs whose values do not steer a branch stay zero, which keeps the larger runs short. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static void
#define REPEAT for (long repeat = 0; repeat < repeats; repeat++)

static long repeats, size[4];
double alpha = 0.4, beta = 1.2, result;
void *volatile escaped;

static double *zeros(long count) { return escaped = calloc(count, sizeof(double)); }

static double *filled(long count, double value) {
  double *array = zeros(count);
  for (long i = 0; i < count; i++) array[i] = value;
  return array;
}

KERNEL copy(long n) {
  double *a = zeros(n), *c = zeros(n);
  REPEAT
    for (long i = 0; i < n; i++) c[i] = a[i]; // kernel
}

KERNEL mul(long n) {
  double *b = zeros(n), *c = zeros(n), s = alpha;
  REPEAT
    for (long i = 0; i < n; i++) b[i] = s * c[i]; // kernel
}

KERNEL add(long n) {
  double *a = zeros(n), *b = zeros(n), *c = zeros(n);
  REPEAT
    for (long i = 0; i < n; i++) c[i] = a[i] + b[i]; // kernel
}

KERNEL triad(long n) {
  double *a = zeros(n), *b = zeros(n), *c = zeros(n), s = alpha;
  REPEAT
    for (long i = 0; i < n; i++) a[i] = b[i] + s * c[i]; // kernel
}

KERNEL scale(long n) {
  double *a = zeros(n), *b = zeros(n), *swap;
  REPEAT {
    for (long i = 0; i < n; i++) a[i] = 0.25 * b[i]; // kernel
    swap = a, a = b, b = swap;
  }
}

KERNEL fill(long n) {
  double *x = zeros(n), value = alpha;
  REPEAT
    for (long i = 0; i < n; i++) x[i] = value; // kernel
}

KERNEL copy8(long n) {
  double *x0 = zeros(n), *x1 = zeros(n), *x2 = zeros(n), *x3 = zeros(n), *x4 = zeros(n), *x5 = zeros(n);
  double *x6 = zeros(n), *x7 = zeros(n), *y0 = zeros(n), *y1 = zeros(n), *y2 = zeros(n), *y3 = zeros(n);
  double *y4 = zeros(n), *y5 = zeros(n), *y6 = zeros(n), *y7 = zeros(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      y0[i] = x0[i], y1[i] = x1[i], y2[i] = x2[i], y3[i] = x3[i];
      y4[i] = x4[i], y5[i] = x5[i], y6[i] = x6[i], y7[i] = x7[i];
    }
}

KERNEL daxpy(long n) {
  double *x = zeros(n), *y = zeros(n), a = alpha;
  REPEAT
    for (long i = 0; i < n; i++) y[i] += a * x[i]; // kernel
}

KERNEL daxpy_atomic(long n) {
  double *x = zeros(n), *y = zeros(n), a = alpha;
  REPEAT
    for (long i = 0; i < n; i++) y[i] += a * x[i]; // kernel atomic
}

KERNEL init3(long n) {
  double *a = zeros(n), *b = zeros(n), *x = zeros(n), *y = zeros(n), *z = zeros(n);
  REPEAT
    for (long i = 0; i < n; i++) x[i] = y[i] = z[i] = -a[i] - b[i]; // kernel
}

KERNEL init_view1d(long n) {
  double *a = zeros(n), v = alpha;
  REPEAT
    for (long i = 0; i < n; i++) a[i] = (i + 1) * v; // kernel
}

KERNEL muladdsub(long n) {
  double *p = zeros(n), *q = zeros(n), *x = zeros(n), *y = zeros(n), *z = zeros(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double a = p[i], b = q[i];
      x[i] = a * b, y[i] = a + b, z[i] = a - b;
    }
}

KERNEL pi_atomic(long n) {
  double dx = 1.0 / n, pi = 0;
  REPEAT
    for (long i = 0; i < n; i++) { // kernel atomic
      double x = (i + 0.5) * dx;
      pi += dx / (1 + x * x);
    }
  result = pi;
}

KERNEL first_diff(long n) {
  double *x = zeros(n), *y = zeros(n + 1);
  REPEAT
    for (long i = 0; i < n; i++) x[i] = y[i + 1] - y[i]; // kernel
}

KERNEL gen_lin_recur(long n) {
  double *b = zeros(n), *sa = zeros(n), *sb = zeros(n), *st = zeros(n);
  REPEAT {
    for (long k = 0; k < n; k++) b[k] = sa[k] + st[k] * sb[k], st[k] = b[k] - st[k];      // kernel
    for (long k = n - 1; k >= 0; k--) b[k] = sa[k] + st[k] * sb[k], st[k] = b[k] - st[k]; // kernel
  }
}

KERNEL hydro_1d(long n) {
  double *x = zeros(n), *y = zeros(n), *z = zeros(n + 12), q = alpha, r = beta, t = q + r;
  REPEAT
    for (long i = 0; i < n; i++) x[i] = q + y[i] * (r * z[i + 10] + t * z[i + 11]); // kernel
}

#define MATRIX(name, columns) (*name)[columns] = (void *)zeros(n * (columns))

KERNEL hydro_2d(long n) {
  double MATRIX(za, n), MATRIX(zb, n), MATRIX(zp, n), MATRIX(zq, n), MATRIX(zr, n), MATRIX(zu, n), MATRIX(zv, n);
  double MATRIX(zz, n), MATRIX(zro, n), MATRIX(zzo, n), (*zm)[n] = (void *)filled(n * n, 1), s = alpha, t = beta;
#define FLUX(w) \
  (za[k][j] * (w[k][j] - w[k][j + 1]) - za[k][j - 1] * (w[k][j] - w[k][j - 1]) - zb[k][j] * (w[k][j] - w[k - 1][j]) + \
   zb[k + 1][j] * (w[k][j] - w[k + 1][j]))
  REPEAT {
    for (long k = 1; k < n - 1; k++) // kernel
      for (long j = 1; j < n - 1; j++) {
        za[k][j] = (zp[k + 1][j - 1] + zq[k + 1][j - 1] - zp[k][j - 1] - zq[k][j - 1]) * (zr[k][j] + zr[k][j - 1]) /
                   (zm[k][j - 1] + zm[k + 1][j - 1]);
        zb[k][j] = (zp[k][j - 1] + zq[k][j - 1] - zp[k][j] - zq[k][j]) * (zr[k][j] + zr[k - 1][j]) /
                   (zm[k][j] + zm[k][j - 1]);
      }
    for (long k = 1; k < n - 1; k++) // kernel
      for (long j = 1; j < n - 1; j++) zu[k][j] += s * FLUX(zz), zv[k][j] += s * FLUX(zr);
    for (long k = 1; k < n - 1; k++) // kernel
      for (long j = 1; j < n - 1; j++) zro[k][j] = zr[k][j] + t * zu[k][j], zzo[k][j] = zz[k][j] + t * zv[k][j];
  }
}

KERNEL int_predict(long n) {
  double *px = zeros(13 * n), a = alpha, b = beta;
#define P(column) px[i + n * column]
  REPEAT
    for (long i = 0; i < n; i++) // kernel
      P(0) = a * P(12) + b * P(11) + 1.5 * P(10) + 2.5 * P(9) + 3.5 * P(8) + 4.5 * P(7) + 5.5 * P(6) +
             6.5 * (P(4) + P(5)) + P(2);
}

KERNEL tridiag_elim(long n) {
  double *out = zeros(n), *in = zeros(n), *y = zeros(n), *z = zeros(n);
  REPEAT
    for (long i = 1; i < n; i++) out[i] = z[i] * (y[i] - in[i - 1]); // kernel
}

KERNEL fir(long n) {
  double *in = zeros(n), *out = zeros(n), coefficient[16];
  for (int j = 0; j < 16; j++) coefficient[j] = alpha * j;
  REPEAT
    for (long i = 0; i < n - 16; i++) { // kernel
      double sum = 0;
      for (int j = 0; j < 16; j++) sum += coefficient[j] * in[i + j];
      out[i] = sum;
    }
}

static double clamped(double e, double cut, double least) { return fmax(fabs(e) < cut ? 0 : e, least); }

KERNEL energy(long n) {
  double *e = zeros(n), *eo = filled(n, 3), *dv = filled(n, 1), *po = filled(n, 1), *qo = filled(n, 1), *q = zeros(n);
  double *w = filled(n, 1), *ph = filled(n, 1), *pn = filled(n, 1), cut = alpha * 1e-7, least = -beta;
  REPEAT {
    for (long i = 0; i < n; i++) e[i] = eo[i] - 0.5 * dv[i] * (po[i] + qo[i]) + 0.5 * w[i];          // kernel
    for (long i = 0; i < n; i++) q[i] = dv[i] > 0 ? 0 : sqrt(ph[i] * e[i]);                          // kernel
    for (long i = 0; i < n; i++) e[i] += 0.5 * dv[i] * (3 * (po[i] + qo[i]) - 4 * (ph[i] + q[i]));   // kernel
    for (long i = 0; i < n; i++) e[i] = clamped(e[i] + 0.5 * w[i], cut, least);                      // kernel
    for (long i = 0; i < n; i++) {                                                                   // kernel
      double extra = dv[i] > 0 ? 0 : sqrt(pn[i] * e[i]);
      e[i] = clamped(e[i] - (7 * (po[i] + qo[i]) - 8 * (ph[i] + q[i]) + pn[i] + extra) * dv[i] / 6, cut, least);
    }
    for (long i = 0; i < n; i++) // kernel
      if (dv[i] <= 0) q[i] = sqrt(pn[i] * e[i]);
  }
}

/* A grid of zones with two layers of padding around it. */
#define GRID(zones) long jp = zones + 4, kp = jp * jp, nodes = kp * jp + 2 * kp

KERNEL vol3d(long zones) {
  GRID(zones);
  double *x = zeros(nodes), *y = zeros(nodes), *z = zeros(nodes), *vol = zeros(nodes);
  long count = size[1], at[8] = {0, 1, jp, jp + 1, kp, kp + 1, kp + jp, kp + jp + 1};
#define D(v, a, b) (v[i + at[a]] - v[i + at[b]])
#define TERM(u, v, w, a, b, c, d, e, f) \
  (D(u, 7, a) + D(u, b, 0)) * (D(v, c, d) * D(w, e, f) - D(w, c, d) * D(v, e, f))
#define TRIPLE(...) (TERM(x, y, z, __VA_ARGS__) + TERM(y, z, x, __VA_ARGS__) + TERM(z, x, y, __VA_ARGS__))
  REPEAT
    for (long i = 0; i < count; i++) // kernel
      vol[i] = (TRIPLE(1, 6, 7, 2, 3, 0) + TRIPLE(2, 5, 7, 4, 6, 0) + TRIPLE(4, 3, 7, 1, 5, 0)) * (1.0 / 12);
}

static long *interior(long zones) {
  long jp = zones + 4, *list = (long *)zeros(zones * zones * zones), count = 0;
  for (long k = 2; k < zones + 2; k++)
    for (long j = 2; j < zones + 2; j++)
      for (long i = 2; i < zones + 2; i++) list[count++] = i + jp * (j + jp * k);
  return list;
}

KERNEL nodal_accumulation_3d(long zones) {
  GRID(zones);
  double *x = zeros(nodes), *vol = zeros(nodes);
  long *list = interior(zones), count = zones * zones * zones;
  REPEAT
    for (long ii = 0; ii < count; ii++) { // kernel atomic
      long i = list[ii];
      double share = 0.125 * vol[i];
      x[i] += share; x[i + 1] += share; x[i + jp] += share; x[i + jp + 1] += share;
      x[i + kp] += share; x[i + kp + 1] += share; x[i + kp + jp] += share; x[i + kp + jp + 1] += share;
    }
}

KERNEL matvec_3d_stencil(long zones) {
  GRID(zones);
  double *x = zeros(nodes), *b = zeros(nodes), *centre = zeros(nodes);
  long *list = interior(zones), count = zones * zones * zones;
#define BELOW(each) \
  each(m0, kp + jp + 1) each(m1, kp + jp) each(m2, kp + jp - 1) each(m3, kp + 1) each(m4, kp) each(m5, kp - 1) \
  each(m6, kp - jp + 1) each(m7, kp - jp) each(m8, kp - jp - 1) each(m9, jp + 1) each(m10, jp) each(m11, jp - 1) \
  each(m12, 1)
#define DECLARE(m, o) double *m = zeros(nodes);
#define PAIR(m, o) +m[i] * x[i - (o)] + m[i + (o)] * x[i + (o)]
  BELOW(DECLARE)
  REPEAT
    for (long ii = 0; ii < count; ii++) { // kernel
      long i = list[ii];
      b[i] = centre[i] * x[i] BELOW(PAIR);
    }
}

KERNEL gemm(long n) {
  long nk = size[1];
  double MATRIX(a, nk), MATRIX(c, n), (*b)[n] = (void *)zeros(nk * n), s = alpha, t = beta;
  for (long i = 0; i < n; i++) // kernel
    for (long j = 0; j < n; j++) {
      double sum = 0;
      c[i][j] *= t;
      for (long k = 0; k < nk; k++) sum += s * a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}

static inline void product(long n, long inner, double *c, const double *a, const double *b) {
  for (long i = 0; i < n; i++) // kernel
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < inner; k++) sum += a[i * inner + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

KERNEL mm2(long n) {
  long nk = size[1];
  double MATRIX(a, nk), MATRIX(t, n), (*b)[n] = (void *)zeros(nk * n), s = alpha;
  for (long i = 0; i < n; i++) // kernel
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < nk; k++) sum += s * a[i][k] * b[k][j];
      t[i][j] = sum;
    }
  product(n, n, zeros(n * n), *t, zeros(n * n));
}

KERNEL mm3(long n) {
  double *e = zeros(n * n), *f = zeros(n * n);
  product(n, size[1], e, zeros(n * size[1]), zeros(n * size[1]));
  product(n, size[2], f, zeros(n * size[2]), zeros(n * size[2]));
  product(n, n, zeros(n * n), e, f);
}

KERNEL sgemm(long n) {
  float MATRIX(a, n), MATRIX(b, n), MATRIX(c, n), s = alpha, t = beta;
  for (int i = 0; i < n; i++) // kernel
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i][k] * b[k][j];
      c[i][j] = s * sum + t * c[i][j];
    }
}

KERNEL atax(long n) {
  double MATRIX(a, n), *x = zeros(n), *y = zeros(n), *t = zeros(n);
  REPEAT {
    for (long i = 0; i < n; i++) { // kernel outer
      y[i] = t[i] = 0;
      for (long j = 0; j < n; j++) t[i] += a[i][j] * x[j];
    }
    for (long j = 0; j < n; j++) // kernel outer
      for (long i = 0; i < n; i++) y[j] += a[i][j] * t[i];
  }
}

KERNEL mvt(long n) {
  double MATRIX(a, n), *x1 = zeros(n), *x2 = zeros(n), *y1 = zeros(n), *y2 = zeros(n);
  REPEAT {
    for (long i = 0; i < n; i++) // kernel outer
      for (long j = 0; j < n; j++) x1[i] += a[i][j] * y1[j];
    for (long i = 0; i < n; i++) // kernel outer
      for (long j = 0; j < n; j++) x2[i] += a[j][i] * y2[i];
  }
}

KERNEL gemver(long n) {
  double MATRIX(a, n), *u1 = zeros(n), *v1 = zeros(n), *u2 = zeros(n), *v2 = zeros(n), s = alpha, t = beta;
  double *w = zeros(n), *x = zeros(n), *y = zeros(n), *z = zeros(n);
  REPEAT {
    for (long i = 0; i < n; i++) // kernel
      for (long j = 0; j < n; j++) a[i][j] += u1[i] * v1[j] + u2[i] * v2[j];
    for (long i = 0; i < n; i++) // kernel outer
      for (long j = 0; j < n; j++) x[i] += t * a[j][i] * y[j];
    for (long i = 0; i < n; i++) x[i] += z[i]; // kernel
    for (long i = 0; i < n; i++)               // kernel outer
      for (long j = 0; j < n; j++) w[i] += s * a[i][j] * x[j];
  }
}

KERNEL adi(long n) {
  double MATRIX(u, n), MATRIX(v, n), MATRIX(p, n), MATRIX(q, n);
  double a = -alpha, b = 1 + 2 * alpha, c = a, d = -beta, e = 1 + 2 * beta, f = d;
  for (long step = 0; step < size[1]; step++) {
    for (long i = 1; i < n - 1; i++) { // kernel outer
      v[0][i] = 1, p[i][0] = 0, q[i][0] = 1;
      for (long j = 1; j < n - 1; j++) {
        p[i][j] = -c / (a * p[i][j - 1] + b);
        q[i][j] = (-d * u[j][i - 1] + (1 + 2 * d) * u[j][i] - f * u[j][i + 1] - a * q[i][j - 1]) / (a * p[i][j - 1] + b);
      }
      v[n - 1][i] = 1;
      for (long k = n - 2; k >= 1; k--) v[k][i] = p[i][k] * v[k + 1][i] + q[i][k];
    }
    for (long i = 1; i < n - 1; i++) { // kernel outer
      u[i][0] = 1, p[i][0] = 0, q[i][0] = 1;
      for (long j = 1; j < n - 1; j++) {
        p[i][j] = -f / (d * p[i][j - 1] + e);
        q[i][j] = (-a * v[i - 1][j] + (1 + 2 * a) * v[i][j] - c * v[i + 1][j] - d * q[i][j - 1]) / (d * p[i][j - 1] + e);
      }
      u[i][n - 1] = 1;
      for (long k = n - 2; k >= 1; k--) u[i][k] = p[i][k] * u[i][k + 1] + q[i][k];
    }
  }
}

KERNEL fdtd_2d(long n) {
  double MATRIX(ex, n), MATRIX(ey, n), MATRIX(hz, n), *source = zeros(size[1]);
  for (long step = 0; step < size[1]; step++) {
    for (long j = 0; j < n; j++) ey[0][j] = source[step]; // kernel
    for (long i = 1; i < n; i++)                          // kernel
      for (long j = 0; j < n; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
    for (long i = 0; i < n; i++) // kernel
      for (long j = 1; j < n; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
    for (long i = 0; i < n - 1; i++) // kernel
      for (long j = 0; j < n - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}

KERNEL floyd_warshall(long n) {
  double MATRIX(in, n), MATRIX(out, n);
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++) // kernel
      for (long j = 0; j < n; j++) out[i][j] = fmin(in[i][j], in[i][k] + in[k][j]);
}

KERNEL jacobi_1d(long n) {
  double *a = zeros(n), *b = zeros(n);
  for (long step = 0; step < size[1]; step++) {
    for (long i = 1; i < n - 1; i++) b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1]); // kernel
    for (long i = 1; i < n - 1; i++) a[i] = 0.33333 * (b[i - 1] + b[i] + b[i + 1]); // kernel
  }
}

KERNEL jacobi_2d(long n) {
  double MATRIX(a, n), MATRIX(b, n);
  for (long step = 0; step < size[1]; step++) {
    for (long i = 1; i < n - 1; i++) // kernel
      for (long j = 1; j < n - 1; j++) b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j]);
    for (long i = 1; i < n - 1; i++) // kernel
      for (long j = 1; j < n - 1; j++) a[i][j] = 0.2 * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i + 1][j] + b[i - 1][j]);
  }
}

#define ENTRY(name) {#name, name}
static const struct {
  const char *name;
  void (*run)(long);
} kernels[] = {
    ENTRY(copy), ENTRY(mul), ENTRY(add), ENTRY(triad), ENTRY(scale), ENTRY(fill), ENTRY(copy8), ENTRY(daxpy),
    ENTRY(daxpy_atomic), ENTRY(init3), ENTRY(init_view1d), ENTRY(muladdsub), ENTRY(pi_atomic), ENTRY(first_diff),
    ENTRY(gen_lin_recur), ENTRY(hydro_1d), ENTRY(hydro_2d), ENTRY(int_predict), ENTRY(tridiag_elim), ENTRY(fir),
    ENTRY(energy), ENTRY(vol3d), ENTRY(nodal_accumulation_3d), ENTRY(matvec_3d_stencil), ENTRY(gemm), ENTRY(mm2),
    ENTRY(mm3), ENTRY(sgemm), ENTRY(atax), ENTRY(mvt), ENTRY(gemver), ENTRY(adi), ENTRY(fdtd_2d),
    ENTRY(floyd_warshall), ENTRY(jacobi_1d), ENTRY(jacobi_2d),
};

int main(int argc, char **argv) {
  for (int i = 3; i < argc && i < 7; i++) size[i - 3] = atol(argv[i]);
  for (size_t i = 0; argc > 3 && i < sizeof kernels / sizeof *kernels; i++)
    if (!strcmp(kernels[i].name, argv[1])) {
      repeats = atol(argv[2]);
      kernels[i].run(size[0]);
      return 0;
    }
  fputs("usage: kernels NAME REPEATS SIZE...\n", stderr);
  return 2;
}
