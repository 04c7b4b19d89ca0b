/* Ten kinds of loop, for `all_cores.py`. Prints the name and the seconds of each. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LONG = 1 << 24, SIDE = 4096, CUBE = 256, MATRIX = 512, BODIES = 4096, SHORT = 2048, ROW = 8 };
static double *a, *b, *c, total;
static int *at;

__attribute__((noinline)) static void triad(void) {
#pragma omp parallel for
  for (long i = 0; i < LONG; i++) a[i] = b[i] + 0.5 * c[i];
}

__attribute__((noinline)) static void dot(void) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (long i = 0; i < LONG; i++) sum += b[i] * c[i];
  total += sum;
}

__attribute__((noinline)) static void plane(void) {
#pragma omp parallel for
  for (long i = 1; i < SIDE - 1; i++)
    for (long j = i * SIDE + 1; j < (i + 1) * SIDE - 1; j++) a[j] = 0.25 * (b[j - 1] + b[j + 1] + b[j - SIDE] + b[j + SIDE]);
}

__attribute__((noinline)) static void cube(void) {
#pragma omp parallel for
  for (long i = 1; i < CUBE - 1; i++)
    for (long j = 1; j < CUBE - 1; j++)
      for (long k = 1; k < CUBE - 1; k++) {
        const long n = (i * CUBE + j) * CUBE + k;
        a[n] = b[n - 1] + b[n + 1] + b[n - CUBE] + b[n + CUBE] + b[n - CUBE * CUBE] + b[n + CUBE * CUBE] - 6 * b[n];
      }
}

__attribute__((noinline)) static void transpose(void) {
#pragma omp parallel for
  for (long i = 0; i < SIDE; i++)
    for (long j = 0; j < SIDE; j++) a[i * SIDE + j] = b[j * SIDE + i];
}

__attribute__((noinline)) static void sparse(void) {
#pragma omp parallel for
  for (long i = 0; i < LONG / ROW; i++) {
    double sum = 0;
    for (long k = i * ROW; k < (i + 1) * ROW; k++) sum += c[k] * b[at[k]];
    a[i] = sum;
  }
}

__attribute__((noinline)) static void product(void) {
#pragma omp parallel for
  for (long i = 0; i < MATRIX; i++)
    for (long k = 0; k < MATRIX; k++)
      for (long j = 0; j < MATRIX; j++) a[i * MATRIX + j] += b[i * MATRIX + k] * c[k * MATRIX + j];
}

__attribute__((noinline)) static void gravity(void) {
#pragma omp parallel for
  for (long i = 0; i < BODIES; i++) {
    double pull = 0;
    for (long j = 0; j < BODIES; j++) pull += c[j] / sqrt(1 + (b[i] - b[j]) * (b[i] - b[j]));
    a[i] = pull;
  }
}

__attribute__((noinline)) static void functions(void) {
#pragma omp parallel for
  for (long i = 0; i < LONG / ROW; i++) a[i] = exp(-b[i]) * sin(c[i]);
}

__attribute__((noinline)) static void brief(void) {
#pragma omp parallel for
  for (long i = 0; i < SHORT; i++) a[i] = b[i] / (1 + c[i]);
}

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

#define TIME(kernel, calls)                                  \
  do {                                                       \
    const double started_s = now_s();                        \
    for (int call = 0; call < calls; call++) kernel();       \
    printf("%s %.6f\n", #kernel, now_s() - started_s);       \
  } while (0)

int main(void) {
  a = malloc(LONG * sizeof *a), b = malloc(LONG * sizeof *b), c = malloc(LONG * sizeof *c);
  at = malloc(LONG * sizeof *at);
  for (long i = 0; i < LONG; i++) a[i] = 0.5, b[i] = i % 7, c[i] = i % 5, at[i] = rand() % (LONG / ROW);
  TIME(triad, 20);
  TIME(dot, 20);
  TIME(plane, 20);
  TIME(cube, 15);
  TIME(transpose, 3);
  TIME(sparse, 8);
  TIME(product, 6);
  TIME(gravity, 6);
  TIME(functions, 15);
  TIME(brief, 100000);
  return total + a[1] < 0;
}
