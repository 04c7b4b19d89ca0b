// One array as input and output. The arguments are the size, and how far the output of the last call is shifted.
#include "show.h"
#include <vector>

static void scale(int n, double by, const double *from, double *to) {
  for (int i = 0; i < n; ++i) { // port
    to[i] = by * from[i];
    to[i] += from[i]; // reads what it has just written, if the two are one
  }
}

int main(int, char **arguments) {
  const int n = atoi(arguments[1]), shift = atoi(arguments[2]);
  std::vector<double> a(n + 1, 1), b(n + 1, 2);
  scale(n, 2, a.data(), b.data());
  scale(n, 2, b.data(), b.data());
  scale(n, 0.5, a.data(), a.data() + shift);
  SHOW(a, n);
  SHOW(b, n);
}
