// What CUDA's compiler refuses, or leaves out without a word, unless the port sees to it.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

struct double2 {
  double x, y;
};
inline double2 make_double2(double x, double y) { return {x, y}; }
inline double2 operator+(const double2 &one, const double2 &other) { return {one.x + other.x, one.y + other.y}; }

constexpr double LIMIT = 7.5;
const short FEW = 3;
using Complex = std::complex<double>;

static double capped(double x) { return std::min(x, LIMIT) + std::hypot(x, 1.0, 2.0); }
static void halve(Complex &z) { z /= 2; }

template <class Number> struct Ramp {
  explicit Ramp(int n) : steps(n) {
    for (int i = 0; i < n; ++i) steps[i] = 2 * i; // port
  }
  std::vector<Number> steps;
};

class Mesh {
public:
  Mesh(int n, std::string name, double start = 1);
  Mesh(const Mesh &other, double by) : n_(other.n_), rows_(other.rows_), nodes_(other.nodes_) {
    for (int i = 0; i < n_; ++i) nodes_[i].mass *= by; // port
  }
  double total() {
    spread();
    return sum();
  }
  double &cell(int y, int x) { return rows_[y][x]; }

private:
  struct Node {
    double mass;
  };
  // Adds each node to its row.
  void spread();
  double sum() const {
    double all = 0;
    for (int y = 0; y < n_; ++y) all += rows_[y].back() + rows_[y].size(); // port
    return all;
  }
  int n_;
  std::vector<std::vector<double>> rows_;
  std::vector<Node> nodes_;
};

Mesh::Mesh(int n, std::string name, double start) : n_(n), rows_(n, std::vector<double>(3)), nodes_(n) {
  start += name.size();
  for (int i = 0; i < n; ++i) nodes_[i].mass = start + i; // port
  for (int i = 0; i < n; ++i) cell(i, 2) = i;             // port
}

void Mesh::spread() {
  for (int y = 0; y < n_; ++y) // port
    for (int x = 0; x < 3; ++x) rows_[y][x] += nodes_[y].mass;
}

static void library(int n) {
  std::vector<double> a(n), b(n), quads(4 * n), copies(4 * n);
  double *const from = quads.data(), *const to = copies.data();
  const auto start = [&](double by) {
    for (int i = 0; i < n; ++i) a[i] = by * (i * 7 % 31); // port
  };
  start(0.5);
  for (int i = 0; i < n; ++i) { // port
    b[i] = std::clamp(a[i], 1.0, LIMIT) + std::max<short>(i % 5, FEW) + capped(a[i]) + std::hypot(a[i], 3.0, 4.0);
    std::swap(a[i], b[i]);
  }
  for (int i = 0; i < n; ++i) { // port
    std::fill(from + 4 * i, from + 4 * i + 4, a[i]);
    std::copy(from + 4 * i, from + 4 * i + 4, to + 4 * i);
    b[i] += std::accumulate(to + 4 * i, to + 4 * i + 4, 0.0);
  }
  double least = 1e9;
  int at = -1;
  bool all_small = true;
  double2 centre{1, 2};
  for (int i = 0; i < n; ++i) // port
    if (b[i] < least) least = b[i], at = i;
  for (int i = 0; i < n; ++i) all_small &= b[i] < 120;                     // port
  for (int i = 0; i < n; ++i) centre = centre + double2{a[i], b[i]}; // port
  std::printf("%.6f %d %d %.4f %.4f\n", least, at, all_small, centre.x, make_double2(centre.y, 0).x);
}

static void waves(int n) {
  std::vector<Complex> z(n, Complex(1, 2));
  Complex total = 1;
  for (int i = 0; i < n; ++i) { // port
    Complex w = std::polar(2.0, 0.1 * i) * z[i] + 1.0 / z[i] - std::exp(Complex(0.5, i % 3));
    w /= Complex(i % 4, 2) - 0.5;
    w *= std::abs(w) + std::arg(z[i]);
    halve(w);
    z[i] = std::norm(w);
    z[i] -= 3.0 * std::conj(w);
  }
  for (int i = 0; i < n; ++i) total += z[i]; // port
  std::printf("%.5g %.5g\n", total.real(), total.imag());
}

static void local_types(int n) {
  struct Point {
    float x, y;
  };
  std::vector<Point> points(n + 1);
  const Point shift{2, 3};
  for (int i = 0; i < n; ++i) points[i] = {shift.x * i, shift.y}; // port
  std::printf("%g\n", points[n / 2].x + points[0].y);
}

// The outer loop is longer than a grid's outer dimensions can be.
static void tall(int n) {
  const long rows = n ? 70000 + n : 0;
  std::vector<int> cells(rows * 6);
  long sum = 0;
  for (long y = 0; y < rows; ++y) // port
    for (int x = 0; x < 3; ++x)
      for (int z = 0; z < 2; ++z) cells[(y * 3 + x) * 2 + z] = y % 11 + 5 * x + z;
  for (size_t i = 0; i < cells.size(); ++i) sum += cells[i] * long(i % 13);
  std::printf("%ld\n", sum);
}

int main(int, char **arguments) {
  const int n = std::atoi(arguments[1]);
  Mesh mesh(n, "sea"), heavier(mesh, 2);
  std::printf("%g %g %g\n", mesh.total(), heavier.total(), Ramp<float>(n + 1).steps[n] + Ramp<int>(2).steps[1]);
  library(n), waves(n), local_types(n), tall(n);
}
