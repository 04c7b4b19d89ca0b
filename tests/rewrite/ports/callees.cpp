// Callees that need more than their own arguments. A line marked `once` must stand once in the port.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

namespace world {
double gravity = 9;
std::vector<double> heights;
} // namespace world
static double offset = 2, total, scratch;
static int bins[4];

static double shifted(int i, double by = 1);
double (*chosen)(int, double) = shifted;
static double shifted(int i, double by) {
  return i * by + offset * world::gravity; // once
}
static double wrapped(int i) {
  return world::heights[i % world::heights.size()]; // once
}
static std::vector<double> ramps;
static double &ramp_at(int i) {
  return ramps[i]; // once
}
static void gather(double x) {
  scratch = 2 * x;  // once
  total += scratch; // once
}
static void count(int *counts, int i) {
  if (i % 2) counts[(int)shifted(i) % 4] += 1; // once
}

static void globals(int n, double *out) {
  for (int i = 0; i < n; ++i) { // port
    out[i] = LARGER(shifted(i), 20) + wrapped(i + 1) + shifted(i, shifted(2));
    gather(out[i] + ramp_at(i));
  }
  for (int i = 0; i < n; ++i) { // port
    count(bins, i);
  }
}

struct Mesh {
  std::vector<double> left, right;
};
static double mean(const std::vector<double> &values, int i) {
  return (values[i] + values[i + 1]) / 2; // once
}
double width(const Mesh &mesh, int i);
double width(const Mesh &mesh, int i) {
  return mesh.right[i] - mean(mesh.left, i); // once
}

struct Base {
  double scale = 3;
  double scaled(double x) const {
    const double product = x * scale; // once
    return product;
  }
};
class Field : public Base {
public:
  explicit Field(int n) : cells(n + 2, 1), next_(n + 2), n_(n) {}
  double slope(int i) const {
    const double step = cell(i + 1) - cell(i); // once
    return scaled(step + 1);
  }
  double mirrored(int i) const {
    return cells[n_ - i]; // once
  }
  double at(int i) const { return cells[i]; }
  void advance() {
    for (int i = 0; i < n_; ++i) { // port
      next(i) = this->pulled(i) + slope(i);
    }
    cells.swap(next_);
  }
  int size() const { return n_; }
  std::vector<double> cells;

private:
  double cell(int i) const {
    return cells[i]; // once
  }
  double &next(int i) {
    return next_[i]; // once
  }
  double pulled(int i) const;
  std::vector<double> next_;
  int n_;
};
double Field::pulled(int i) const {
  return this->cells[i] * world::gravity + i * n_; // once
}

static void objects(int n, const Mesh &mesh, const Field &field, double *out) {
  for (int i = 0; i < n; ++i) { // port
    out[i] += width(mesh, i) + field.slope(i) + field.mirrored(i) + field.at(i);
  }
}

static double ramp(int i) {
  return i * offset; // once
}
static void lambdas(int n, double *out) {
  const int stride = n + 1;
  auto place = [&](int i) {
    return i * stride + ramp(i); // once
  };
  auto twice = [&](int i) {
    return 2 * place(i); // once
  };
  for (int i = 0; i < n; ++i) { // port
    out[i] += twice(i);
  }
}

static int counters(int n, int m, const double *from, double *to) {
  int i = -1, j = -1;
  for (i = 0; i < n; ++i) { // port
    to[i] += from[i]; // once
  }
  const int first = i;
  for (i = 0; i < m; ++i) // port
    for (j = 0; j < n; ++j) {
      to[i * n + j] += 1; // once
    }
  return 10000 * first + 100 * i + j;
}

static double extremes(int n, const double *values, double start) {
  double least = 1e9;
  for (int i = 0; i < n; ++i) { // port
    if (values[i] > start) start = values[i]; // once
    least = std::fmin(least, values[i]);      // once
  }
  return start + least;
}

int main(int words, char **arguments) {
  const int n = std::atoi(arguments[words - 1]);
  for (int i = 1; i <= 3; ++i) world::heights.push_back(i);
  offset += n;
  ramps.resize(n + 1, 5);
  double *out = new double[2 * n + 2]();
  globals(n, out);
  count(bins, 1);
  Mesh mesh{std::vector<double>(n + 2, 1), std::vector<double>(n + 2, 4)};
  Field field(n);
  field.advance();
  objects(n, mesh, field, out);
  lambdas(n, out);
  const int ends = counters(n, 2, out, out + 1); // in order, since they overlap
  std::printf("%d %.1f %.1f %.1f %d %d\n", ends, out[n / 2], out[n], total, bins[1], bins[3]);
  std::printf("%.1f %.1f %.1f\n", chosen(1, 2), width(mesh, 0), field.slope(0));
  std::printf("%.1f %d\n", extremes(n, out, 0), std::isnan(extremes(n, out, NAN)));
  delete[] out;
}
