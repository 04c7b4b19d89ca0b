// Each loop is refused. The comment stands on the line that the refusal names, with words of its reason.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#define CLEAR(a) for (int z = 0; z < n; ++z) a[z] = 0

struct Shape {
  virtual double area() const { return 1; }
};

class Sealed {
  double values[64] = {1};

public:
  double get(int i) const { return values[i]; } // refuse 60: is private
};

int fibonacci(int k) {
  return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); // refuse 44: recursive
}

double half(double x) { return x / 2; }

int find(const double *a, int n) {
  for (int i = 0; i < n; ++i)
    if (a[i] < 0) return i; // refuse 28: `return` leaves
  return -1;
}

void all(double *a, double *b, int n, Shape *shape, double (*function)(double), double **rows) {
  for (int i = 1; i < n; ++i) a[i] += a[i - 1]; // refuse 34: RAW dependence on `a`
  for (int i = 0; i < n; ++i)
    if (a[i] < 0) std::printf("negative\n"); // refuse 35: input or output
  for (int i = 0; i < n; ++i) {
    std::vector<double> copy(2, a[i]); // refuse 37: allocates
    b[i] = copy[1];
  }
  for (int i = 0; i < n; ++i)
    if (a[i] < 0) throw std::runtime_error("negative"); // refuse 41: exception
  for (int i = 0; i < n; ++i) b[i] = shape->area(); // refuse 43: virtual
  for (int i = 0; i < n; ++i) b[i] = fibonacci(i % 5);
  for (int i = 0; i < n; ++i) {
    if (a[i] < 0) break; // refuse 45: `break` leaves
    b[i] = 1;
  }
  CLEAR(b); // refuse 49: inside a macro
  for (int i = 0; i < n; ++i) b[i] = function(a[i]); // refuse 50: through a pointer
  for (int i = 0; i < n; ++i) rows[0][i] = 1; // refuse 51: `c` is on the stack
  for (int i = 0; i < n; ++i) b[i] = a[int(b[i] * 0.5)]; // refuse 52: --extent a=COUNT
  for (int i = 0; i < n; ++i) b[i] = (long double)a[i] / 3; // refuse 53: long double
  std::vector<double> slots(2 * n);
  for (int i = 0; i < n; ++i) slots[int(i * 1.5)] = i; // refuse 55: --set-parallel=refusals.cpp:55
  for (int i = 0; i < n; ++i)
    if (a[i] < 0) b[i] = *(double *)std::calloc(1, 8); // refuse 56: allocates
  std::printf("%g %g\n", slots[3], b[5]);
  Sealed sealed;
  for (int i = 0; i < n; ++i) b[i] = sealed.get(i);
  for (int i = 0; i < n; ++i) b[i] = 2; // can be ported
}

int partly(const double *a, int n, int mark) {
  int at = 0, found = 0, code = 0;
  double least = 9;
  for (int i = 0; i < n; ++i)
    if (a[i] <= least) least = a[i], at = i; // refuse 67: A minimum together with its place, `at`
  for (int i = 0; i < n; ++i)
    if (!found && a[i] < 0) found = 1; // refuse 69: `found` is a reduction, but not in a form
  for (int i = 0; i < n; ++i)
    if (a[i] < 0) code = mark; // refuse 71: `code` is a reduction, but not in a form
  double *b = const_cast<double *>(a);
  for (int i = 0; i < n; ++i) {
    b[i] /= 2;
    least = least > b[i] ? least : b[i]; // refuse 74: A NaN would make `least` forget
  }
  for (int i = 0; i < n; ++i) {
    if (a[i] < 0) std::puts("negative"); // refuse 78: Also, at line 80: The loop may throw
    if (a[i] > 9) throw 1;
  }
  return at + found + code + least;
}

void spread(double *f, const int *index, int n) {
  for (int i = 0; i < n; ++i) f[index[i]] += 1, f[index[i] + 1] += 2; // refuse 86: a statement of its own
}

int main(int count, char **) {
  const int n = 63 + count;
  std::vector<double> b(n);
  double a[99] = {1}, c[99], *rows[] = {c};
  Shape shape;
  all(a, b.data(), n, &shape, half, rows);
  spread(b.data(), std::vector<int>(n).data(), n);
  std::printf("%d %d %g\n", find(a, n), partly(a, n, count), b[3]);
}
