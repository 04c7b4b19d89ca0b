// Callees that use globals and members. A line marked `once` must stand once in the port.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr double half = 0.5;
static double gravity = 9;
static double table[4] = {1, 2, 3, 4};
static std::vector<double> masses;

static double weight(int i);
static double force(int i) {
  return half * weight(i) + table[i % 4]; // once
}
static double weight(int i) {
  return gravity * masses[i]; // once
}

struct Span {
  double *values;
  int count;
  double reversed(int i) const {
    return values[count - 1 - i]; // once
  }
  double reversed(int) { return -1; }
};
static double twice(const Span &span, int i) {
  return 2 * span.reversed(i); // once
}

class Field {
public:
  explicit Field(int n) : n_(n), cells_(new double[n + 1]()), extra_(n, 1) {}
  ~Field() { delete[] cells_; }
  void fill(const Span &span) {
    for (int i = 0; i < n_; ++i) { // port
      at(i) = twice(span, i) + this->scaled(i) + extra_[i];
    }
  }
  double middle() const { return cells_[n_ / 2]; }

private:
  double &at(int i) {
    return cells_[i]; // once
  }
  double scaled(int i) const {
    return scale_ * i; // once
  }
  int n_;
  double scale_ = 3, *cells_;
  std::vector<double> extra_;
};

static void apply(int n, const double *from, double *to) {
  for (int i = 0; i < n; ++i) { // port
    to[i] = from[i] + force(i); // once
  }
}

int main(int count, char **arguments) {
  const int n = std::atoi(arguments[count - 1]);
  masses.assign(n + 1, 2);
  gravity += n;
  double *values = new double[n + 2]();
  apply(n, values + 1, values); // in order, since they overlap
  std::vector<double> others(n + 1);
  apply(n, values, others.data());
  Field field(n);
  field.fill(Span{others.data(), n});
  std::printf("%.1f %.1f %.1f\n", others[n / 2], field.middle(), force(0));
  delete[] values;
}
