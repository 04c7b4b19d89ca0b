// Loop heads, nests and the variables around them. The argument is the size.
#include "show.h"
#include <algorithm>
#include <cmath>
#include <vector>

#define WIDTH 12
static double cube[6][5][WIDTH];

void heads(double *a, int n, int step) {
  for (int i = 3; i <= n - 2; i += 3) a[i] += i; // port
  for (int i = n - 1; i >= 0; --i) a[i] += 2 * i; // port
  for (long i = n - 1; i > 1; i -= 2) a[i - 2] += 1; // port
  for (int i = 1; i < n; i += step) a[i] *= 2; // port
  for (unsigned i = 0; i != unsigned(n); ++i) a[i] -= 1; // port
  for (size_t i = n; i-- > 0;) a[i] += i % 3; // port
  for (int i = -2; i < n - 2; i++) a[i + 2] += i; // port
  for (int i = 0, last = n - 1; i < n / 2; ++i) std::swap(a[i], a[last - i]); // port
  int w = 0;
  while (w < n) { // port
    a[w] += 0.5;
    ++w;
  }
  printf("%d\n", w);
}

void nests(double *a, double *b, int rows, int columns, int pitch) {
  for (int j = 0; j < columns; ++j) // port
    for (int i = 0; i < rows; ++i) a[i * pitch + j] = i - j;
  for (int i = 0; i < rows; ++i) { // port
    const double scale = 2 * i; // stands between the loops
    for (int j = 0; j < columns; ++j) b[i * columns + j] = scale + a[i * pitch + j];
  }
  for (int i = 0; i < rows; ++i) // port
    for (int j = 0; j <= i && j < columns; ++j) b[i * columns + j] += 1;
  for (int i = 0; i < rows; ++i) // port
    for (int j = 0; j < columns; ++j) {
      double sum = 0;
      if (i > 0) sum += b[(i - 1) * columns + j];
      if (j + 1 < columns) sum += b[i * columns + j + 1];
      a[i * pitch + j] = sum + b[(i + 1) % rows * columns + j];
    }
  int k = 2;
  for (int i = 0; i < rows; ++i) // port
    for (int j = 0; j < columns; ++j) b[k++ - 2] += i;
  printf("%d\n", k);
}

void variables(double *a, double *b, int n) {
  double t = -1, work[3];
  int i;
  for (i = 0; i < n; ++i) { // port
    t = a[i] + 1;
    if (i % 3 == 0) continue;
    b[i] = t;
  }
  printf("%d %.1f\n", i, t);
  for (i = 0; i < n; ++i) { // port
    for (int k = 0; k < 3; ++k) work[k] = a[i] * k;
    if (a[i] > 4) continue;
    b[i] += work[1] + work[2];
  }
  for (i = 0; i < n; ++i) { // port
    int depth = 0;
    for (double x = std::fabs(a[i]); x > 1; x /= 2)
      if (++depth == 3) break;
    switch (depth) {
    case 0: b[i] += 1; // falls through
    case 1: b[i] += 2; break;
    default: b[i] += a[std::max(i - 1, 0)];
    }
  }
}

void scratch(const double *a, double *b, double *row, int n, int m) {
  for (int i = 0; i < n; ++i) { // port: but not to openmp
    for (int k = 0; k < m; ++k) row[k] = a[i] + k;
    double sum = 0;
    for (int k = m - 1; k >= 0; --k) sum += row[k] * k;
    b[i] = sum;
  }
}

void reductions(const double *a, const int *bits, int n, double &into, double *cells) {
  double sum = 7, product = 3, least = 2, most = -1e9;
  int count = 5, any = 64, all = ~0, parity = 1;
  bool positive = true;
  for (int i = 0; i < n; ++i) { // port
    sum -= a[i];
    product *= i < 4 ? 2 : 1;
    if (a[i] < least) least = a[i];
    most = std::max(most, a[i]);
    if (a[i] > 3) count++;
    any |= bits[i];
    all &= bits[i] | 3;
    parity ^= bits[i];
  }
  for (int i = 0; i < n; ++i) positive &= a[i] > -3; // port
  printf("%.1f %.1f %.1f %.1f %d %d %d %d %d\n", sum, product, least, most, count, any, all, parity, positive);
  for (int i = 0; i < n; ++i) into += a[i]; // port
  for (int i = 0; i < n; ++i) cells[1] += 2 * a[i]; // port
}

void unset(const double *a, double *b, int n) {
  double *copy;
  const bool keeps = n > 30;
  if (keeps) copy = new double[n];
  for (int i = 0; i < n; ++i) { // port: but not to openmp
    if (keeps) copy[i] = a[i];
    b[i] = a[i] + 1;
  }
  if (keeps) b[0] = copy[n - 1], delete[] copy;
}

int main(int, char **arguments) {
  const int n = atoi(arguments[1]), columns = n / 2;
  std::vector<double> a(n), b(n), wide(n * (columns + 3)), narrow(n * columns), row(columns), cells(2, 1);
  std::vector<int> bits(n);
  for (int i = 0; i < n; ++i) bits[i] = i * 5 % 32;
  heads(a.data(), n, n % 4 + 2);
  SHOW(a, n);
  nests(wide.data(), narrow.data(), n, columns, columns + 3);
  SHOW(wide, wide.size());
  SHOW(narrow, narrow.size());
  variables(a.data(), b.data(), n);
  SHOW(b, n);
  scratch(a.data(), b.data(), row.data(), n, columns);
  SHOW(b, n);
  SHOW(row, columns);
  unset(a.data(), b.data(), n);
  SHOW(b, n);
  double into = 1;
  reductions(a.data(), bits.data(), n, into, cells.data());
  printf("%.1f %.1f\n", into, cells[1]);
  for (int z = 0; z < 6; ++z) // port
    for (int y = 1; y < 5; ++y)
      for (int x = 0; x < WIDTH; ++x) cube[z][y][x] = z * y + x + n;
  for (auto &plane : cube)
    for (auto &line : plane) SHOW(line, WIDTH);
}
