// Standard algorithms, iterators, and reductions whose order shows. The arguments are the size and where a NaN is.
#include "show.h"
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

static double halved(double x) { return x / 2; }

static void extremes(const std::vector<double> &a) {
  const int n = a.size();
  double top = n ? a[0] : 0, larger = 0, low = top, least = 50;
  int at = -1;
  for (int i = 0; i < n; ++i) // port
    if (a[i] > top) top = a[i];
  for (int i = 0; i < n; ++i) low = std::fmin(low, a[i]); // port
  for (int i = 0; i < n; ++i) larger = LARGER(larger, a[i]); // port: but not to openmp
  for (int i = 0; i < n; ++i) // port: but not to openmp
    if (a[i] < least) {
      least = a[i];
      at = i;
    }
  printf("%.1f %.1f %.1f %.1f %d\n", top, low, larger, least, at);
}

int main(int count, char **arguments) {
  const int n = atoi(arguments[1]), nan_at = atoi(arguments[2]);
  std::vector<double> a(n), b(n), c(n + 2);
  double gain = count;
  for (int i = 0; i < n; ++i) a[i] = (i * 7 + 3) % 11 - i / 9;
  std::fill(c.begin() + 1, c.end() - 1, gain + 1); // port
  std::transform(a.begin(), a.end(), b.begin(), [gain](double x) { return gain * x; }); // port
  std::transform(a.begin(), a.end(), b.begin(), b.begin(), std::plus<>()); // port
  std::for_each(b.begin(), b.end(), [&](double &value) { // port
    if (value < 0) value = -value; // a comment stays
    value += gain;
  });
  std::transform(b.data(), b.data() + n, b.data(), halved); // port
  std::transform(a.cbegin(), a.cend(), a.begin(), [](double a) { // port: but not to openmp
    if (a > 9) return 9.0;
    return a;
  });
  SHOW(b, n);
  SHOW(c, n + 2);
  printf("%.1f\n", std::accumulate(b.begin(), b.end(), 0.5)); // port
  const double squares = std::accumulate(a.begin(), a.end(), 0.0, [](double sum, double x) { return sum + x * x; }); // port
  const double dot = std::inner_product(a.begin(), a.end(), b.begin(), 1.0) / 2; // port
  const double twice = std::transform_reduce(a.begin(), a.end(), 0.0, std::plus<>(), [](auto x) { return 2 * x; }); // port
  const auto large = std::count_if(a.begin(), a.end(), [](double x) { return x > 4; }); // port
  const auto lowest = std::min_element(a.begin(), a.end()); // port: but not to openmp
  printf("%.1f %.1f %.1f %ld %ld\n", squares, dot, twice, long(large), long(lowest - a.begin()));
  printf("%.1f\n", std::reduce(b.begin(), b.end())); // port

  for (auto it = a.begin(); it != a.end(); ++it) *it = std::clamp(*it, 0.0, 8.0) + (it - a.begin()) % 2; // port
  for (double *from = a.data(), *to = c.data() + 1; from < a.data() + n; ++from, ++to) { // port
    *to += *from;
  }
  SHOW(c, n + 2);
  if (nan_at >= 0) a[nan_at] = NAN;
  extremes(a);
}
