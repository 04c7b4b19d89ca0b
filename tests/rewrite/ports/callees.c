/* Callees in C that need more than their own arguments. A line marked `once` must stand once in the port. */
#include <stdio.h>
#include <stdlib.h>

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

static double offset = 2, total, *heights;
static double *const watched = &offset;
static int bins[4];

static double shifted(int i);
static double (*chosen)(int) = shifted;
static double shifted(int i) {
  return heights[i] + offset; // once
}
struct rod {
  double *loads;
  int count;
};
static struct rod *rod;
static double load(int i) {
  return rod->loads[i] * rod->count; // once
}
static void gather(double x) {
  total += x; // once
}
static void count(int i) {
  bins[(int)shifted(i) % 4]++; // once
}

static void globals(int n, double *out) {
  for (int i = 0; i < n; i++) { // port
    out[i] = LARGER(shifted(i), 20); // once
    gather(out[i] + load(i));
  }
  for (int i = 0; i < n; i++) { // port
    count(i); // once
  }
}

static int overlapping(int n, const double *from, double *to) {
  int i;
  for (i = 0; i < n; i++) { // port
    to[i] += from[i]; // once
  }
  return i;
}

static double trace_part(int n, double table[n][n], const double weights[n], int i) {
  return table[i][n - 1 - i] * weights[i]; // once
}

static void bodies(int n, double table[n][n], double *out, double *sums, int at) {
  typedef int unrelated;
  for (int i = 0; i < n; i++) { // port
    out[i] += trace_part(n, table, heights, i); // once
  }
  for (int i = 0; i < n; i++) { // port
    sums[at] = sums[at] + out[i]; // once
  }
  for (int i = 0; i < n; i++) { // port
#ifdef HALVED
    out[i] = out[i] / 2 + at;
#else
    out[i] += at; // once
#endif
  }
  printf("%d\n", (unrelated)sums[at]);
}

static void checked(int n, double *out) {
  for (int i = 0; i < n; i++) { // port
    if (heights[i] == 35) {
      fprintf(stderr, "too high\n");
      exit(3);
    }
    out[i] += 1; // once
  }
}

int main(int words, char **arguments) {
  const int n = atoi(arguments[words - 1]);
  double *out = calloc(n + 2, sizeof *out);
  heights = calloc(n + 1, sizeof *heights);
  for (int i = 0; i <= n; i++) heights[i] = i;
  rod = malloc(sizeof *rod);
  rod->loads = heights, rod->count = n;
  *watched += n;
  globals(n, out);
  count(0);
  double *table = calloc(n * n + 1, sizeof *table), sums[2] = {0, 1};
  for (int i = 0; i < n * n; i++) table[i] = i;
  if (n) bodies(n, (void *)table, out, sums, n % 2);
  if (n) bodies(n, (void *)table, out, out, n / 2); /* the sum is one of its own terms */
  checked(n, out);
  const int end = overlapping(n, out, out + 1);
  printf("%d %.1f %.1f %.1f %d %d\n", end, out[n], total, chosen(0), bins[0], bins[1]);
  return 0;
}
