/* Heat spreads through a plate from a few sources. Prints how warm the plate is, and how fast that still changes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SOURCES = 12, STEPS = 40 };

static void place_sources(double *power, int n) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++) {
      double sum = 0;
      for (int source = 0; source < SOURCES; source++) {
        const double x = (double)column / n - (source + 0.5) / SOURCES, y = (double)row / n - 0.5;
        sum += exp(-40 * (x * x + y * y));
      }
      power[row * n + column] = 0.01 * sum;
    }
}

static void diffuse(double *restrict next, const double *restrict now, const double *restrict power, int n) {
  for (int row = 1; row < n - 1; row++)
    for (int column = 1; column < n - 1; column++) {
      const int at = row * n + column;
      next[at] = 0.25 * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n]) + power[at];
    }
}

static double change(const double *next, const double *now, int cells) {
  double squares = 0;
  for (int at = 0; at < cells; at++) squares += (next[at] - now[at]) * (next[at] - now[at]);
  return sqrt(squares);
}

static void cool(double *restrict now, const double *restrict next, int cells) {
  for (int at = 0; at < cells; at++) now[at] = 0.999 * next[at];
}

/* What a slow sensor reads as it is drawn across the plate. */
static void scan(double *reading, const double *now, int cells) {
  for (int at = 1; at < cells; at++) reading[at] = 0.9 * reading[at - 1] + 0.1 * now[at];
}

int main(int argc, char **argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 1600, cells = n * n;
  double *now = calloc(cells, sizeof *now), *next = calloc(cells, sizeof *next);
  double *power = calloc(cells, sizeof *power), *reading = calloc(cells, sizeof *reading);
  if (n < 3 || !now || !next || !power || !reading) return 1;
  place_sources(power, n);
  for (int step = 1; step <= STEPS; step++) {
    diffuse(next, now, power, n);
    const double changed = change(next, now, cells);
    cool(now, next, cells);
    if (step % 20 == 0) {
      scan(reading, now, cells);
      printf("step %d: %.4f in the middle, changing by %.4f\n", step, reading[cells / 2 + n / 2], changed);
    }
  }
  free(now), free(next), free(power), free(reading);
}
