/* Old C, system macros, bounds that are no integers, and pragmas under conditions. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#ifndef SHARE
#define SHARE 0.5
#endif
#ifdef SPREAD
#define SIDE_BY_SIDE _Pragma("omp parallel for")
#else
#define SIDE_BY_SIDE
#endif

unrelated(k) int k; { return later(k); }
later(k) { return k + 1; }

static void count(int n, const unsigned *key, const int *other, int *bins) {
  for (int i = 0; i < n; i++) bins[key[i] % 64] += 1; // port
  for (int i = 0; i < n; i++) bins[other[i] % 32] += 1; // port
}

static void halves(int n, double *a, double limit) {
  for (int i = 0; i < SHARE * n; ++i) a[i] += 1; // port
  for (int i = 1; i <= 0.25f * n; i += 2) a[i] += 2; // port
  for (int i = n - 1; i >= n / 3.0; --i) a[i] += 4; // port
  for (int i = 0; limit > i; ++i) a[i] += 8; // port
}

static void special(int n, double *a, const unsigned *key) {
  for (int i = 0; i < n; i++) { // port
    const double wave = i % 3 ? M_PI * i : i % 2 ? NAN : INFINITY;
    const bool is_odd = isnan(wave) || isinf(wave) || !isfinite(wave) || signbit(wave) || wave > DBL_MAX;
    a[i] += is_odd ? MIN(i, INT_MAX) + UINT8_MAX : MAX(wave, HUGE_VAL > 0) + rint(wave) + FLT_EPSILON;
    a[i] += __builtin_popcount(key[i]) + __builtin_clz(key[i] | 1) + __builtin_ctzll(key[i] | 64);
  }
}

static void configured(int n, double *a) {
#ifdef NEVER
#pragma omp target
#endif
  for (int step = 0; step < 2; step++) {
#ifdef _OPENMP
#pragma omp parallel for /* each row */ \
    schedule(static)
#else
#pragma GCC ivdep
#endif
    for (int i = 0; i < n; i++) a[i] += step; // port
  }
  SIDE_BY_SIDE
  for (int i = 0; i < n; i++) a[i] *= 2; // port
#ifdef _OPENMP
#pragma omp parallel
#endif
  {
#ifdef _OPENMP
#pragma omp for nowait
#endif
    for (int i = 0; i < n; i++) a[i] += 3; // port
#pragma omp barrier
#pragma omp single
    for (int i = 0; i < n; i++) a[i] += 5; // port
  }
}

int main(int words, char **arguments) {
  const int n = atoi(arguments[words - 1]);
  double *a = calloc(n + 1, sizeof *a), total = 0;
  unsigned *key = calloc(n + 1, sizeof *key);
  int *other = calloc(n + 1, sizeof *other), *bins = calloc(64, sizeof *bins);
  for (int i = 0; i < n; i++) key[i] = 4000000000u + rand() % 999, other[i] = rand();
  count(n, key, other, bins), halves(n, a, n == 9 ? NAN : n - 2.0), special(n, a, key), configured(n, a);
  for (int i = 0; i < n; i++) total = total / 2 + a[i] + bins[i % 64];
  printf("%.12g %d\n", total, unrelated(1));
  return 0;
}
