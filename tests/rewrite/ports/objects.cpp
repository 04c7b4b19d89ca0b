// Containers, structs, classes, templates, globals and callees. The argument is the size.
#include "elsewhere.h"
#include "show.h"
#include <array>
#include <cassert>
#include <cmath>
#include <span>
#include <vector>

namespace settings {
double gain = 2;
const float weights[3] = {1, 2, 0.5f};
} // namespace settings
double *table;
int id = 3, a_device = 4, queue = 5; // names that a port might have wanted

struct Point {
  float x, y;
  float sum() const { return x + y; }
  Point operator+(const Point &other) const { return {x + other.x, y + other.y}; }
};

struct Pair { // spells out what the compiler would do
  double u, v;
  Pair(double u = 0, double v = 0) : u(u), v(v) {}
  Pair(const Pair &other) : u(other.u), v(other.v) {}
  ~Pair() {}
  Pair &operator=(const Pair &other) { return u = other.u, v = other.v, *this; }
  Pair operator+(const Pair &other) const { return Pair(u + other.u, v + other.v); }
};

struct Limits {
  double low, steps[2];
  double clip(double value) { return value < low ? low : value; }
};

struct Field {
  int count;
  double *values;
  std::vector<int> marks;
  double total;
};

class Grid {
public:
  Grid(int rows, int columns) : rows_(rows), columns_(columns), cells_(rows * columns, 1) {}
  double &operator()(int i, int j) { return cells_[i * columns_ + j]; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }

  void relax() {
    for (int i = 0; i < rows_; ++i) // port
      for (int j = 0; j < this->columns_; ++j) at(i, j) += this->rate_ * j;
    for (size_t i = 0; i < cells_.size(); ++i) sum_ += cells_[i]; // port
    printf("%.1f\n", sum_);
  }

private:
  double &at(int i, int j) { return cells_[i * columns_ + j]; }
  int rows_, columns_;
  double rate_ = 0.5, sum_ = 1;
  std::vector<double> cells_;
};

static double looked_up(int i) { return table[i] * settings::gain; }
static double twice(int i) { return 2 * looked_up(i); }
static double last_of(const std::vector<double> &v) { return v[v.size() - 1]; }
static void split(double value, double *whole, double &rest) { *whole = std::floor(value), rest = value - *whole; }
template <class Number> Number squared(Number x) { return x * x; }

template <class Number, int Times> void scale(std::vector<Number> &v, Number by) {
  Number old;
  for (size_t i = 0; i < v.size(); ++i) { // port
    old = v[i];
    v[i] = squared(by) * old * Times;
  }
}

void spans(std::span<const double> from, std::span<double> to) {
  for (size_t i = 0; i < to.size(); ++i) to[i] = from[i] + from.front(); // port
}

void through_pointer(Field *field) {
  for (int i = 0; i < field->count; ++i) { // port
    field->values[i] += field->marks[i];
    field->total += field->values[i];
  }
}

int main(int, char **arguments) {
  const int n = atoi(arguments[1]);
  std::vector<double> a(n), b(n), c(n, 1.5);
  std::vector<float> floats(n, 1);
  table = c.data();
  for (int i = 0; i < n; ++i) a[i] = twice(i) + settings::weights[i % 3] + id + a_device + queue; // port
  for (double &x : a) x += 0.5; // port
  for (int i = 0; i < n; ++i) { // port
    double rest;
    split(a[i], &b[i], rest);
    assert(rest < 1);
    b[i] += rest * last_of(c) + std::sqrt(4.0) + cubed(i % 3);
  }
  SHOW(b, n);
  scale<double, 2>(a, 0.5), scale<float, 3>(floats, 2);
  SHOW(a, n);
  SHOW(floats, n);
  spans(a, b);
  SHOW(b, n);

  std::vector<Point> points(n, Point{1, 2});
  const Point shift{0.5f, 1};
  Limits limits{3, {1, 2}};
  for (int i = 0; i < n; ++i) points[i].x = i; // port
  for (int i = 0; i < n; ++i) { // port
    const Point moved = points[i] + shift;
    floats[i] = moved.sum() + limits.clip(i) + limits.steps[i & 1];
  }
  SHOW(floats, n);
  std::vector<Pair> pairs(n, Pair(1, 2));
  const Pair drift(n, 1);
  Pair moved;
  for (int i = 0; i < n; ++i) { // port: but not to openmp
    moved = pairs[i] + drift;
    b[i] = moved.u * moved.v;
  }
  SHOW(b, n);
  std::array<long, 9> small{};
  for (size_t i = 0; i < small.size(); ++i) small[i] = i * n; // port
  SHOW(small, 9);

  Field field{n, a.data(), std::vector<int>(n, 2), 3};
  through_pointer(&field);
  printf("%.1f\n", field.total);
  Grid grid(n, 3);
  grid.relax();
  for (int i = 0; i < grid.rows(); ++i) // port
    for (int j = 0; j < grid.columns(); ++j) grid(i, j) += i;
  grid.relax();

  const auto neighbour = [&](int i) { return a[(i + 1) % n]; };
  for (int i = 0; i < n; ++i) b[i] = neighbour(i); // port
  for (int i = 0; i < n; ++i) { // port
    if (b[i] < -100) exit(3);
    if (i == 30) fprintf(stderr, "%s has more than %d elements\n", __FILE__, 30);
    c[i] = b[i];
  }
  SHOW(c, n);
}
