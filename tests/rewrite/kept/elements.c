/* C89. The host touches single elements in every step, and all of them now and then. */
#include <stdio.h>
#include <stdlib.h>
#define N 1000
static double u[N];
static int neighbour[N];

static void show(int step, const double *values) { printf("%d %g\n", step, values[N / 2]); }

static void dump(int step, const double *values) {
  if (step % 50) return;
  fwrite(values, sizeof *values, N, stdout);
}

static void smooth(const double *from, double *to) {
  int i;
  for (i = 0; i < N; i++) to[i] = (from[i] + from[neighbour[i]]) / 2; // port
}

int main(void) {
  void (*progress)(int, const double *) = show;
  double v[N];
  int i, step;
  for (i = 0; i < N; i++) u[i] = i % 7, neighbour[i] = (i + 1) % N;
  for (step = 1; step <= 100; step++) {
    smooth(u, v);
    v[N / 2 + 1] += step;
    smooth(v, u);
    progress(step, u);
    if (step == 60)
      neighbour[N / 2] = 3;
    dump(step, u);
  }
  return 0;
}
