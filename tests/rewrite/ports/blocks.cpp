// Calls that copy or clear whole arrays, sums of structs, and a class template that hides its vector.
#include "show.h"
#include <algorithm>
#include <cassert>
#include <complex>
#include <cstring>
#include <numeric>
#include <vector>

struct Point {
  double x = 1, y = 2;
  void operator-=(const Point &other) {
    x -= other.x;
    y -= other.y;
  }
};
static Point operator+(const Point &one, const Point &other) { return {one.x + other.x, one.y + other.y}; }

template <class Number> class Grid {
public:
  Grid(int width, int height) : m_width(width), m_cells(width * height, 1) {}
  int width() const { return m_width; }
  auto begin() { return m_cells.begin(); }
  auto end() { return m_cells.end(); }
  Number &operator()(int x, int y) { return m_cells[y * m_width + x]; }

private:
  int m_width;
  std::vector<Number> m_cells;
};

// It gives no address of its vector.
class Line {
public:
  explicit Line(int n) : m_values(n, 3) {}
  double get(int i) const { return 2 * m_values[i]; }
  void set(int i, double value) { m_values[i] = value; }

private:
  std::vector<double> m_values;
};

static void reverse(int n, const Line &from, Line &to) {
  for (int i = 0; i < n; ++i) to.set(i, from.get(n - 1 - i) + i); // port
}

static float table[40][32];

int main(int, char **arguments) {
  const int n = atoi(arguments[1]);
  std::vector<double> a(n + 1, 2), b(n + 1, 3), c(n + 1, 5);
  std::iota(a.begin(), a.end(), 1);
  const auto behind = std::copy(a.begin(), a.end() - 1, b.begin()); // port
  std::memcpy(c.data() + 1, b.data(), n * sizeof(double));          // port
  std::memset(a.data(), 0, sizeof a[0] * (n / 2));                  // port
  std::copy_n(c.data(), n / 3, b.data());                           // port
  table[39][31] = table[0][0] = 7;
  memset(table, 0, sizeof table); // port
  SHOW(a, n + 1);
  SHOW(b, n + 1);
  SHOW(c, n + 1);
  printf("%ld %.1f\n", (long)(behind - b.begin()), table[39][31] + table[0][0]);

  std::vector<double> rows(3 * n + 1, 9), wide(4 * n + 1, 8);
  std::iota(rows.begin(), rows.end(), 0);
  for (int i = 0; i < n; ++i) { // port
    double own[3];
    long bits;
    memcpy(own, &rows[3 * i], sizeof own);
    memcpy(&bits, &own[1], sizeof bits);
    memset(&wide[4 * i], 0, 4 * sizeof(double));
    std::fill(&wide[4 * i], &wide[4 * i] + 1, std::inner_product(own, own + 3, rows.begin() + 3 * i, 0.0));
    own[0] = *std::max_element(own, own + 3) + std::accumulate(&rows[3 * i], &rows[3 * i + 2], 0.0);
    std::copy(own, own + 1, &wide[4 * i + 3]);
    memcpy(&wide[4 * i + 1], own, (bits < 0 ? 1 : 2) * sizeof(double));
  }
  SHOW(wide, 4 * n + 1);

  const double *from = rows.data();
  double *to = wide.data();
  int k;
  for (k = 0; k < n; ++k) *to++ += *from++; // port
  const double *const stop = from + n;
  while (from < stop) { // port
    *to -= *from;
    ++to, ++from;
  }
  auto other_row = rows.cbegin();
  for (double *at = wide.data(), *end = at + n; at != end; ++at, ++other_row) *at += *other_row; // port
  SHOW(wide, 4 * n + 1);
  printf("%d %ld %ld\n", k, (long)(to - wide.data()), (long)(other_row - rows.cbegin()));

  int best = 0;
  for (int i = 1; i < n; ++i) // port
    if (b[i] > b[best]) best = i;
  Point total;
  for (int i = 0; i < n; ++i) { // port
    total = total + Point{a[i], c[i]};
    if (i % 2) total -= Point{c[i], 1};
  }
  std::complex<double> z(1, 1);
  for (int i = 0; i < n; ++i) z += std::complex<double>(b[i], c[i]); // port
  printf("%d %.1f %.1f %.1f %.1f\n", best, total.x, total.y, z.real(), z.imag());

  Grid<float> grid(n, 3);
  grid = Grid<float>(n, 4);
  for (int y = 0; y < 4; ++y) // port
    for (int x = 0; x < n; ++x) grid(x, y) += x + y;
  std::transform(grid.begin(), grid.end(), grid.begin(), [](float cell) { return 2 * cell; }); // port
  SHOW(grid.begin(), 4 * n);

  Line one(n), other(n);
  reverse(n, one, other);
  if (n == 37) reverse(n, other, other);
  for (int i = 0; i < n; i += 9) printf("%.1f\n", other.get(i));
}
