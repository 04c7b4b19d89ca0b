// Data that only shared memory can give a kernel. The arguments are the size, and whether two rows are one.
#include "show.h"
#include <cmath>
#include <memory>
#include <vector>

struct Strand {
  int length;
  double *weights;
};

class Sealed {
public:
  explicit Sealed(int n) : n_(n), cells_(n, std::vector<double>(n, 1)), scale_(n, 2) {}
  double get(int i) const { return scale_[i]; }
  void spread() {
    for (int y = 0; y < n_; ++y) // port
      for (int x = 0; x < n_; ++x) at(y, x) += get(x) * y;
  }
  double total() const {
    double sum = 0;
    for (const auto &row : cells_) // port
      for (size_t x = 0; x < row.size(); ++x) sum += row[x];
    return sum;
  }

private:
  double &at(int y, int x) { return cells_[y][x]; }
  int n_;
  std::vector<std::vector<double>> cells_;
  std::vector<double> scale_;
};

static float ***make_cube(int n) {
  float ***cube = new float **[n];
  for (int i = 0; i < n; ++i) {
    cube[i] = new float *[2];
    for (int j = 0; j < 2; ++j) cube[i][j] = new float[n]();
  }
  return cube;
}

static void step(int n, float ***to, float ***from) {
  for (int i = 0; i < n; ++i) // port
    for (int j = 0; j < 2; ++j)
      for (int k = 0; k < n; ++k) to[i][j][k] = from[i][j][k] + i + 2 * j + k;
}

static void count_up(int n, double **rows) {
  for (int i = 0; i < n; ++i) // port
    for (int j = 0; j < 3; ++j) rows[i][j] = 2 * rows[i][j] + i;
}

static double look_up(int n, const double *table, const double *keys) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += table[int(std::sqrt(keys[i] - 2))]; // port
  return sum;
}

int main(int, char **arguments) {
  const int n = atoi(arguments[1]), are_joined = atoi(arguments[2]);
  Sealed sealed(n);
  sealed.spread();
  std::vector<double> seen(n);
  for (int i = 0; i < n; ++i) seen[i] = sealed.get(i) + i; // port
  printf("%.1f\n", sealed.total());

  float ***now = make_cube(n), ***next = make_cube(n);
  step(n, next, now), step(n, now, next);
  if (are_joined) step(n, now, now);
  for (int i = 0; i < n; ++i) SHOW(now[i][1], n);

  double *pool = (double *)calloc(3 * n + 1, sizeof *pool), **rows = (double **)malloc((n + 1) * sizeof *rows);
  for (int i = 0; i < n; ++i) rows[i] = pool + 3 * (are_joined ? i / 2 : i);
  count_up(n, rows), count_up(n, rows);
  SHOW(pool, 3 * n);

  Strand *strands = new Strand[n];
  for (int i = 0; i < n; ++i) strands[i] = {i % 4, new double[4]{1, 2, 3, double(i)}};
  auto owned = std::make_unique<double[]>(n);
  const std::shared_ptr<Strand> last = std::make_shared<Strand>(Strand{2, pool});
  for (int i = 0; i < n; ++i) { // port
    const Strand &strand = strands[i];
    owned[i] = last->length;
    for (int k = 0; k < strand.length; ++k) owned.get()[i] += strand.weights[k];
  }
  SHOW(owned, n);
  printf("%.1f\n", look_up(n, owned.get(), seen.data()));
  for (int i = 0; i < n; ++i) delete[] strands[i].weights;
  delete[] strands;
  free(pool), free(rows);
}
