"""Times the scans that a port makes on the host, for the constants in `plan/data.py`.

python benchmarks/scans.py
"""

import subprocess
import tempfile
from pathlib import Path

from offlens.build.toolchain import driver
from offlens.rewrite.support import header_text, template

PROGRAM = r"""
#include "host.h"
#include <time.h>

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int count, char **arguments) {
  const long n = atol(arguments[1]), step = atol(arguments[2]);
  int *index = malloc(n * sizeof *index);
  double *f = malloc(n * sizeof *f), best[3] = {1e9, 1e9, 1e9};
  for (long i = 0; i < n; i++) index[i] = i * step % n, f[i] = count;
  for (int repeat = 0; repeat < 7; repeat++) {
    double at[4] = {now_s()};
    struct offlens_range range = {0, 0};
    for (long i = 0; i < n; i++) offlens_touch(&range, index[i]);
    at[1] = now_s();
    struct offlens_claims claims = offlens_claims_on(OFFLENS_SPAN(f, range.first, range.end, 1), sizeof *f);
    for (long i = 0; i < n; i++) offlens_claim(&claims, &f[index[i]], i + 1, 1);
    if (!offlens_no_clash(&claims)) return 1;
    at[2] = now_s();
    for (long i = 0; i < n; i++) f[index[i]] = i + repeat;
    at[3] = now_s();
    for (int k = 0; k < 3; k++)
      if (at[k + 1] - at[k] < best[k]) best[k] = at[k + 1] - at[k];
  }
  printf("%.1f | %.1f | %.1f\n", best[0] / n * 1e9, best[1] / n * 1e9, best[2] / n * 1e9);
  return f[1] < 0;
}
"""
REHEARSAL = r"""
#include "sycl.h"
#include <chrono>

int main(int count, char **) {
  const long n = 1023 + count, passes = 10;
  std::vector<double> array(n);
  double best = 1e9;
  for (int repeat = 0; repeat < 7; repeat++) {
    const auto start = std::chrono::steady_clock::now();
    offlens::Temporary use(array.data());
    for (long pass = 0; pass < passes; pass++)
      for (long i = 0; i < n; i++) use.write(array[i]), use.read(array[i / 2]);
    if (!use.is_written_first) return 1;
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  printf("%.1f\n", best / (2 * passes * n) * 1e9);
}
"""


def _built(folder: str, name: str, text: str, header: str) -> Path:
    source, program = Path(folder, name), Path(folder, "program")
    source.write_text(text)
    Path(folder, f"{header}.h").write_text(header_text(template(header)))
    subprocess.run([*driver(name.endswith(".cpp")), "-O2", source, "-o", program], check=True)
    return program


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        program = _built(name, "scans.c", PROGRAM, "host")
        print("| Elements | Order | Extent, ns | Clashes, ns | The loop itself, ns |\n|---|---|---|---|---|")
        for elements in (100_000, 8_000_000):
            for order, step in (("In order", 1), ("Scattered", 7919)):
                times = subprocess.check_output([program, str(elements), str(step)], text=True).strip()
                print(f"| {elements:,} | {order} | {times} |")
        time_ns = subprocess.check_output([_built(name, "rehearsal.cpp", REHEARSAL, "sycl")], text=True).strip()
        print(f"\nFollowing an access to a temporary: {time_ns} ns")


if __name__ == "__main__":
    main()
