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
static void gather(double x) {
  total += x; // once
}
static void count(int i) {
  bins[(int)shifted(i) % 4]++; // once
}

static void globals(int n, double *out) {
  for (int i = 0; i < n; i++) { // port
    out[i] = LARGER(shifted(i), 20); // once
    gather(out[i]);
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

int main(int words, char **arguments) {
  const int n = atoi(arguments[words - 1]);
  double *out = calloc(n + 2, sizeof *out);
  heights = calloc(n + 1, sizeof *heights);
  for (int i = 0; i <= n; i++) heights[i] = i;
  *watched += n;
  globals(n, out);
  count(0);
  const int end = overlapping(n, out, out + 1);
  printf("%d %.1f %.1f %.1f %d %d\n", end, out[n], total, chosen(0), bins[0], bins[1]);
  return 0;
}
