// Transforms in stages, and other loops that need more than a formula. The arguments are the number of rows, and their
// length, which the stages take to be a power of two.
#include "show.h"
#include <stdexcept>
#include <vector>

struct Pair {
  double re, im;
  Pair &operator-=(const Pair &other) {
    re -= other.re;
    im -= other.im;
    return *this;
  }
};

static void stage(int level, int levels, int length, const double *from, double *to) {
  if (levels > 5) {
    printf("%d levels are too many\n", levels);
    exit(0);
  }
  const int run = 1 << level, runs = 1 << (levels - level - 1);
  for (int block = 0; block < runs; ++block)
    for (int k = 0; k < run; ++k) {
      const double low = from[block * run + k], high = from[block * run + k + length / 2];
      to[2 * block * run + k] = low + high;
      to[2 * block * run + k + run] = low - high;
    }
}

// With another length, a row reads what the one before has left in `back`, and the host must run the loop.
static void transform(int rows, int length, int levels, double *data, double *front, double *back) {
  for (int row = 0; row < rows; ++row) { // port: but not to openmp
    for (int k = 0; k < length; ++k) front[k] = data[row * length + k];
    for (int level = 0; level < levels; ++level) {
      stage(level, levels, length, front, back);
      for (int k = 0; k < length; ++k) front[k] = back[k];
    }
    for (int k = 0; k < length; ++k) data[row * length + k] = front[k];
    for (int k = 0; k < length; ++k) back[k] = row;
  }
}

static void count_up(int count, int first, double *numbers) {
  for (int k = 0; k < count; ++k) numbers[k] += first + k;
}

enum class Shape { square, line, none };

static double measure(Shape shape, double side) {
  switch (shape) {
  case Shape::square: return side * side;
  case Shape::line: return side;
  default: break;
  }
  throw std::invalid_argument("no such shape");
}

static void measure_all(int n, Shape shape, double *sides) {
  for (int i = 0; i < n; ++i) sides[i] = measure(shape, sides[i]); // port: but not to openmp
}

class Links {
public:
  explicit Links(int n) : weights(n, 2), m_next(n) {
    for (int i = 0; i < n; ++i) m_next[i] = n - 1 - i;
  }
  int next(int i) const { return m_next[i]; }
  std::vector<double> weights;

private:
  std::vector<int> m_next;
};

template <int Width> struct Strips {
  static void fill(int strip, double *out) {
    for (int k = 0; k < Width; ++k) out[strip * Width + k] += k + Width;
  }
  static void run(int n, double *out) {
    for (int strip = 0; strip < n / Width; ++strip) fill(strip, out); // port
  }
};

int main(int, char **arguments) {
  const int n = atoi(arguments[1]), length = atoi(arguments[2]);
  int levels = 0;
  while (2 << levels <= length) ++levels;
  std::vector<double> data(n * length), front(length), back(length), moved(n);
  count_up(n * length, 1, data.data());
  transform(n, length, levels, data.data(), front.data(), back.data());
  SHOW(data, n * length);
  SHOW(back, length);

  std::vector<Pair> pairs(3 * n + 4, Pair{1, 2}), sums(4, Pair{0, 0});
  for (int i = 0; i < n; ++i) count_up(5, i, (double *)&pairs[3 * i]); // port
  SHOW((double *)pairs.data(), 6 * n);
  for (int i = 0; i < n; ++i) sums[i % 4] -= pairs[i]; // port
  SHOW((double *)sums.data(), 8);

  try {
    measure_all(n, n == 37 ? Shape::none : Shape::square, data.data());
  } catch (const std::exception &failure) {
    puts(failure.what());
  }

  const Links links(n);
  for (int i = 0; i < n; ++i) moved[links.next(i)] = links.weights[i] * data[i]; // port: but not to openmp
  SHOW(moved, n);

  Strips<2>::run(n, moved.data());
  Strips<4>::run(n, moved.data());
  double least = 1e9;
  int at = -1;
  for (int i = 0; i < n; ++i) { // port: but not to openmp
    at = moved[i] < least ? i : at;
    least = moved[i] < least ? moved[i] : least;
  }
  printf("%.1f at %d\n", least, at);
}
