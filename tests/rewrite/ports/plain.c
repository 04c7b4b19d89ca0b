/* What C has and C++ lacks. The argument is the size. */
#include "show.h"
#include <math.h>
#include <string.h>

#ifndef SIDE
#define SIDE 10
#endif
#define CORNERS 4
#define AT(a, i, j) (a)[(i) * n + (j)]
typedef float real;
enum kind { EVEN, ODD };
typedef struct {
  real x, y;
} point;
struct mesh {
  int count;
  point *points;
  double *weight;
};

static double board[SIDE][SIDE], offset = 2;

static real norm(const point *p) { return p->x + p->y; }
static double shifted(double x) { return x + offset; }
static double trace(int n, double a[n][n], int i) { return a[i][i]; }

static void variable_lengths(int n, double a[n][n], double *restrict new) {
  int i, j;
  for (i = 0; i < n; i++) // port
    for (j = 0; j < n; j++) a[i][j] = i + 2 * j;
  for (i = 0; i < n; i++) new[i] = trace(n, a, i); // port
}

// Has a comment of its own.
static double structs(struct mesh *mesh) {
  double total = 1;
  for (int i = 0; i < mesh->count; i++) { // port
    real corner[CORNERS];
    for (int k = 0; k < CORNERS; k++) corner[k] = k * norm(&mesh->points[i]);
    mesh->weight[i] = i % 2 == ODD ? corner[3] : sqrt(corner[1]) > sqrtf(corner[1]);
    total += mesh->weight[i];
  }
  return total;
}

static int neighbours(int cell, int n, int *found) {
  int x, count = 0;
  if (cell < n / 2) x = cell % 5 + (cell / 5) % 3 + (cell > 7 ? cell % 2 : cell % 3) + (cell % 4 == 1 ? 3 : cell % 7);
  else x = (cell - n / 2) % 5 + (cell / 5) % 3 + (cell > 9 ? cell % 2 : cell % 3) + (cell % 4 == 2 ? 3 : cell % 6);
  for (int i = x - 1; i <= x + 1; i++)
    for (int j = x - 1; j <= x + 1; j++) found[count++] = i * j;
  return count;
}

static void listed(int n, double *sums) {
  int found[9];
  for (int cell = 0; cell < n; cell++) { // port
    const int count = neighbours(cell, n, found);
    for (int k = 0; k < count; k++) sums[cell] += found[k];
  }
}

int main(int count, char **arguments) {
  const int n = atoi(arguments[count - 1]);
  double *a = calloc(n * n + 1, sizeof *a), *b = calloc(n + 1, sizeof *b);
  struct mesh mesh = {n, calloc(n + 1, sizeof(point)), b};
  int i, counts[3] = {0};
  variable_lengths(n + !n, (void *)a, b);
  SHOW(b, n);
  listed(n, b);
  SHOW(b, n);
  for (i = 0; i < n; i++) // port
    for (int j = 0; j < n; j++) AT(a, i, j) += j;
  printf("%d\n", i);
  SHOW(a, n * n);
  for (i = 0; i < n; i++) mesh.points[i].y = i; // port
  printf("%.1f\n", structs(&mesh));
  for (i = 0; i < SIDE; i++) // port: but not to openmp
    for (int j = 0; j < SIDE; j++) board[i][j] = shifted(i * j);
  for (i = 0; i < SIDE; i++) counts[(int)board[i][1] % 3] += 2; // port
  SHOW(board[SIDE - 1], SIDE);
  SHOW(counts, 3);
  static double wiped[600] = {1, 2, 3};
  wiped[599] = n;
  memset(wiped, 0, sizeof wiped); // port
  memcpy(a, b, n * sizeof *a);    // port
  SHOW(wiped, 600);
  SHOW(a, n * n);
  free(a), free(b), free(mesh.points);
  return 0;
}
