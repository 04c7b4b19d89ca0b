/* Bodies and callees that the C file shares with its kernels. A line marked `once` must stand once in the port. */
#define EARLY 3
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef SINGLE
typedef float real;
#else
typedef double real;
#endif
#ifndef SIDE
#define SIDE 6
#endif
#define NUMBER double

enum parity { EVEN, ODD };

/* This comment moves with its struct. */
struct grid {
  int size[2], count;
  real *cells;
};

static const double step = 0.25;
static double offset = 2, weights[4] = {1, 2, 3, 4};
static NUMBER board[SIDE][SIDE];

static real later(real x);
old_style(k) int k; { return k + 1; }

static int cell_of(const struct grid *grid, int i) {
  return i % (grid->size[0] * grid->size[1]); // once
}
static double shifted(double x) {
  return x * step + offset + later(x); // once
}
static double weighted(int i) {
  return shifted(i) * weights[i % 4]; // once
}

static void callees(struct grid *grid) {
  for (int i = 0; i < grid->count; i++) { // port
    if (i % 3 == ODD) continue;
    grid->cells[i] = weighted(i) + cell_of(grid, i) + EARLY; // once
  }
}

static double results(int n, const real *cells, int *bins) {
  int i, last = -1, has_large = 0;
  double sum = 0, largest = 0, part;
  for (i = 0; i < n; i++) { // port
    part = sqrt((float)cells[i]);
    if (part < 1) continue;
    sum += floor(part * 1e9); // once
    if (part > 4) has_large = 1;
  }
  for (i = 0; i < n; i++) { // port
    last = (int)cells[i];
    bins[last % 4]++; // once
  }
  for (i = 0; i < n; i++) { // port
    largest = largest > cells[i] ? largest : cells[i]; // once
  }
  return sum + largest + last + has_large;
}

static void rows(int n, real table[n][n], real *new) {
  for (int i = 0; i < n; i++) // port
    for (int j = 0; j < n; j++) {
      table[i][j] = i * 7 + j; // once
    }
  for (int i = 0; i < n; i++) { // port
    new[i] = table[i][n - 1 - i]; // once
  }
}

static real later(real x) {
  return x / 2; // once
}

int main(int count, char **arguments) {
  const int n = atoi(arguments[count - 1]);
  struct grid grid = {{2, 3}, n, calloc(n + 1, sizeof(real))};
  real *table = calloc(n * n + 1, sizeof(real)), *diagonal = calloc(n + 1, sizeof(real));
  int bins[4] = {0};
  offset = old_style(n);
  callees(&grid);
  printf("%.2f %.2f\n", results(n, grid.cells, bins), weighted(n));
  for (int i = 0; i < n; i++) { // port
    grid.cells[i] += cell_of(&grid, i + 1); // once
  }
  for (int i = 0; i < SIDE; i++) { // port
    const double row = shifted(i);
    for (int j = 0; j < SIDE; j++) {
      board[i][j] = row + j; // once
    }
  }
  if (n) rows(n, (void *)table, diagonal);
  printf("%d %.2f %.2f %.2f\n", bins[1], grid.cells[n / 2], board[SIDE - 1][2], diagonal[n / 2]);
  return 0;
}
