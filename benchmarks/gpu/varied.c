/* Loops of the kinds that the published timings lack: compute, gathers, atomics, reductions and long serial chains.

     varied NAME REPEATS SIZE...

   A comment marks each loop to port. The data is random, and each kernel prints a sum of its results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static void
#define REPEAT for (long repeat = 0; repeat < repeats; repeat++)

static long repeats, size[2];

static double *doubles(long count) {
  double *array = malloc(count * sizeof *array);
  for (long i = 0; i < count; i++) array[i] = 0.1 + drand48();
  return array;
}

static float *floats(long count) {
  float *array = malloc(count * sizeof *array);
  for (long i = 0; i < count; i++) array[i] = 0.1 + drand48();
  return array;
}

static int *below(long limit, long count) {
  int *array = malloc(count * sizeof *array);
  for (long i = 0; i < count; i++) array[i] = lrand48() % limit;
  return array;
}

#define SHOW(array, count)                              \
  do {                                                  \
    double total = 0;                                   \
    for (long at = 0; at < (count); at++) total += (array)[at]; \
    printf("%.9g\n", total);                            \
  } while (0)

/* ---- Compute ---- */

KERNEL gravity(long n) {
  float *x = floats(n + size[1]), *y = floats(n + size[1]), *z = floats(n + size[1]), *pull = floats(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      float sum = 0;
      for (long j = 0; j < size[1]; j++) {
        float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
        float square = dx * dx + dy * dy + dz * dz + 0.01f;
        sum += fabsf(dx) / (square * sqrtf(square));
      }
      pull[i] = sum;
    }
  SHOW(pull, n);
}

KERNEL pair_potential(long n) {
  double *x = doubles(n + size[1]), *y = doubles(n + size[1]), *energy = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double sum = 0;
      for (long j = 0; j < size[1]; j++) {
        double dx = x[j] - x[i], dy = y[j] - y[i], inverse = 1 / (dx * dx + dy * dy + 0.5);
        double sixth = inverse * inverse * inverse;
        sum += sixth * (sixth - 1);
      }
      energy[i] = sum;
    }
  SHOW(energy, n);
}

KERNEL polynomial(long n) {
  double *x = doubles(n), *y = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double value = 0, at = 0.5 * x[i];
      for (int degree = 0; degree < size[1]; degree++) value = value * at + 0.25;
      y[i] = value;
    }
  SHOW(y, n);
}

KERNEL escape_time(long n) {
  int *depth = below(1, n * n);
  REPEAT
    for (long row = 0; row < n; row++) // kernel
      for (long column = 0; column < n; column++) {
        double cx = 3.0 * column / n - 2, cy = 2.0 * row / n - 1, x = 0, y = 0;
        int step = 0;
        for (; step < size[1] && x * x + y * y < 4; step++) {
          double next = x * x - y * y + cx;
          y = 2 * x * y + cy;
          x = next;
        }
        depth[row * n + column] = step;
      }
  SHOW(depth, n * n);
}

KERNEL option_prices(long n) {
  double *spot = doubles(n), *strike = doubles(n), *years = doubles(n), *price = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double spread = 0.3 * sqrt(years[i]), d = (log(spot[i] / strike[i]) + 0.065 * years[i]) / spread;
      price[i] = 0.5 * (spot[i] * erfc(-d * M_SQRT1_2) - strike[i] * exp(-0.02 * years[i]) * erfc((spread - d) * M_SQRT1_2));
    }
  SHOW(price, n);
}

KERNEL waves(long n) {
  float *phase = floats(n), *height = floats(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      float sum = 0;
      for (int mode = 1; mode <= size[1]; mode++) sum += sinf(mode * phase[i]) * expf(-0.1f * mode);
      height[i] = sum;
    }
  SHOW(height, n);
}

KERNEL hashes(long n) {
  int *key = below(1 << 30, n), *hash = below(1, n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      unsigned bits = key[i];
      for (int turn = 0; turn < size[1]; turn++) bits = (bits ^ bits >> 15) * 2246822519u + turn;
      hash[i] = bits >> 8;
    }
  SHOW(hash, n);
}

KERNEL remainders(long n) {
  int *key = below(1 << 30, n), *result = below(1, n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      long value = key[i];
      for (int turn = 0; turn < size[1]; turn++) value = (value * 48271 + 11) % (1000003 + i);
      result[i] = value;
    }
  SHOW(result, n);
}

/* ---- Gathers and strides ---- */

KERNEL gather(long n) {
  double *table = doubles(size[1]), *out = doubles(n);
  int *index = below(size[1], n);
  REPEAT
    for (long i = 0; i < n; i++) out[i] = table[index[i]]; // kernel
  SHOW(out, n);
}

/* Each row has 16 entries, within size[1] columns of its diagonal. */
KERNEL sparse_product(long n) {
  double *value = doubles(16 * n), *x = doubles(n + size[1]), *y = doubles(n);
  int *column = below(size[1], 16 * n), *start = below(1, n + 1);
  for (long entry = 0; entry < 16 * n; entry++) column[entry] += entry / 16;
  for (long row = 0; row <= n; row++) start[row] = 16 * row;
  REPEAT
    for (long row = 0; row < n; row++) { // kernel
      double sum = 0;
      for (int entry = start[row]; entry < start[row + 1]; entry++) sum += value[entry] * x[column[entry]];
      y[row] = sum;
    }
  SHOW(y, n);
}

KERNEL transpose(long n) {
  double *in = doubles(n * n), *out = doubles(n * n);
  REPEAT
    for (long i = 0; i < n; i++) // kernel
      for (long j = 0; j < n; j++) out[i * n + j] = in[j * n + i];
  SHOW(out, n);
}

KERNEL one_member(long n) {
  double *records = doubles(8 * n), *out = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) out[i] = 2 * records[8 * i + 3]; // kernel
  SHOW(out, n);
}

KERNEL seven_points(long n) {
  double *in = doubles(n * n * n), *out = doubles(n * n * n);
  REPEAT
    for (long k = 1; k < n - 1; k++) // kernel
      for (long j = 1; j < n - 1; j++)
        for (long i = 1; i < n - 1; i++) {
          long at = (k * n + j) * n + i;
          out[at] = in[at] + 0.1 * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n]);
        }
  SHOW(out, n * n * n);
}

KERNEL box_filter(long n) {
  float *in = floats(n * n), *out = floats(n * n);
  REPEAT
    for (long y = 3; y < n - 3; y++) // kernel
      for (long x = 3; x < n - 3; x++) {
        float sum = 0;
        for (int dy = -3; dy <= 3; dy++)
          for (int dx = -3; dx <= 3; dx++) sum += in[(y + dy) * n + x + dx];
        out[y * n + x] = sum / 49;
      }
  SHOW(out, n * n);
}

/* ---- Atomics: size[1] is the number of addresses ---- */

KERNEL counts(long n) {
  int *bin = below(size[1], n), *count = below(1, size[1]);
  REPEAT
    for (long i = 0; i < n; i++) count[bin[i]] += 1; // kernel
  SHOW(count, (size[1] + 1) / 2);
}

KERNEL deposit_doubles(long n) {
  int *cell = below(size[1], n);
  double *weight = doubles(n), *mass = doubles(size[1]);
  REPEAT
    for (long i = 0; i < n; i++) mass[cell[i]] += weight[i]; // kernel
  SHOW(mass, (size[1] + 1) / 2);
}

KERNEL deposit_floats(long n) {
  int *cell = below(size[1], n);
  float *weight = floats(n), *mass = floats(size[1]);
  REPEAT
    for (long i = 0; i < n; i++) mass[cell[i]] += weight[i]; // kernel
  SHOW(mass, (size[1] + 1) / 2);
}

/* ---- Reductions ---- */

KERNEL dot(long n) {
  double *x = doubles(n), *y = doubles(n), sum = 0;
  REPEAT
    for (long i = 0; i < n; i++) sum += x[i] * y[i]; // kernel
  printf("%.9g\n", sum);
}

KERNEL largest(long n) {
  double *x = doubles(n), most = 0;
  REPEAT
    for (long i = 0; i < n; i++) // kernel
      if (x[i] > most) most = x[i];
  printf("%.9g\n", most);
}

KERNEL count_above(long n) {
  float *x = floats(n);
  long count = 0;
  REPEAT
    for (long i = 0; i < n; i++) count += x[i] > 0.5f; // kernel
  printf("%ld\n", count);
}

KERNEL integral(long n) {
  double sum = 0;
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double x = (i + 0.5) / n;
      sum += exp(-x * x) * cos(x) / n;
    }
  printf("%.9g\n", sum);
}

/* ---- Long serial loops in few work-items ---- */

KERNEL oscillators(long n) {
  double *place = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double x = place[i], speed = 0;
      for (long step = 0; step < size[1]; step++) speed -= 0.001 * x, x += 0.001 * speed;
      place[i] = x;
    }
  SHOW(place, n);
}

KERNEL running_sums(long n) {
  long length = size[1];
  double *in = doubles(n * length), *out = doubles(n * length);
  REPEAT
    for (long row = 0; row < n; row++) { // kernel
      double sum = 0;
      for (long at = 0; at < length; at++) out[row * length + at] = sum += in[row * length + at];
    }
  SHOW(out, n * length);
}

KERNEL triangle(long n) {
  double *a = doubles(n * n), *x = doubles(n), *y = doubles(n);
  REPEAT
    for (long i = 0; i < n; i++) { // kernel
      double sum = 0;
      for (long j = 0; j <= i; j++) sum += a[j * n + i] * x[j];
      y[i] = sum;
    }
  SHOW(y, n);
}

#define ENTRY(name) {#name, name}
static const struct {
  const char *name;
  void (*run)(long);
} kernels[] = {
    ENTRY(gravity), ENTRY(pair_potential), ENTRY(polynomial), ENTRY(escape_time), ENTRY(option_prices), ENTRY(waves),
    ENTRY(hashes), ENTRY(remainders), ENTRY(gather), ENTRY(sparse_product), ENTRY(transpose), ENTRY(one_member),
    ENTRY(seven_points), ENTRY(box_filter), ENTRY(counts), ENTRY(deposit_doubles), ENTRY(deposit_floats), ENTRY(dot),
    ENTRY(largest), ENTRY(count_above), ENTRY(integral), ENTRY(oscillators), ENTRY(running_sums), ENTRY(triangle),
};

int main(int argc, char **argv) {
  for (int i = 3; i < argc && i < 5; i++) size[i - 3] = atol(argv[i]);
  for (size_t i = 0; argc > 3 && i < sizeof kernels / sizeof *kernels; i++)
    if (!strcmp(kernels[i].name, argv[1])) {
      repeats = atol(argv[2]);
      kernels[i].run(size[0]);
      return 0;
    }
  fputs("usage: varied NAME REPEATS SIZE...\n", stderr);
  return 2;
}
