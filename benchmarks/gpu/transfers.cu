// Times what a CUDA port pays beside its kernels, and prints it as CSV. Each time is the median of its repeats.
//
//     nvcc -O2 -arch=native transfers.cu -o transfers && ./transfers
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  exit(1);
}

static void finish() { check(cudaGetLastError()), check(cudaDeviceSynchronize()); }

template <class Work> static double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// `prepare` runs before each repeat, and is not timed.
template <class Prepare, class Work> static double median_s(int repeats, Prepare prepare, Work work) {
  std::vector<double> times;
  for (int repeat = 0; repeat < repeats; ++repeat) prepare(), times.push_back(seconds_of(work));
  std::sort(times.begin(), times.end());
  return times[repeats / 2];
}

template <class Work> static double median_s(int repeats, Work work) { return median_s(repeats, [] {}, work); }

static void print(const char *what, size_t bytes, double seconds) { printf("%s,%zu,%.4g\n", what, bytes, seconds); }

static int repeats_for(size_t bytes) { return bytes > (8 << 20) ? 5 : 31; }

__global__ void nothing() {}

__global__ void increment(double *numbers, size_t count) {
  const size_t at = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (at < count) numbers[at] += 1;
}

__global__ void triad(double *a, const double *b, const double *c) {
  const size_t at = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  a[at] = b[at] + 0.4 * c[at];
}

static void increment_on_device(double *numbers, size_t bytes) {
  increment<<<(bytes / 8 + 255) / 256, 256>>>(numbers, bytes / 8);
  finish();
}

// One number in each page, so that the time is that of the pages and not of the loop.
static void increment_on_host(volatile double *numbers, size_t bytes) {
  for (size_t at = 0; at < bytes / 8; at += 512) numbers[at] = numbers[at] + 1;
}

static void time_launches() {
  const int queued = 2000;
  print("launch and wait", 0, median_s(201, [] { nothing<<<1, 256>>>(), finish(); }));
  const auto queue = [] {
    for (int launch = 0; launch < queued; ++launch) nothing<<<1, 256>>>();
    finish();
  };
  print("queued launch", 0, median_s(11, queue) / queued);
}

static void time_triad(size_t bytes) {
  double *arrays[3];
  std::vector<double> values(bytes / 8);
  for (double &value : values) value = drand48();
  for (double *&array : arrays) {
    check(cudaMalloc(&array, bytes));
    check(cudaMemcpy(array, values.data(), bytes, cudaMemcpyDefault));
  }
  const int queued = 20;
  const auto queue = [&] {
    for (int launch = 0; launch < queued; ++launch) triad<<<bytes / 8 / 256, 256>>>(arrays[0], arrays[1], arrays[2]);
    finish();
  };
  print("triad", 3 * bytes, median_s(5, queue) / queued);
  for (double *array : arrays) check(cudaFree(array));
}

static void time_copies(size_t bytes) {
  void *device, *pinned;
  std::vector<char> pageable(bytes, 1);
  check(cudaMalloc(&device, bytes)), check(cudaMallocHost(&pinned, bytes));
  memset(pinned, 1, bytes);
  const auto copy_s = [&](void *to, const void *from) {
    return median_s(repeats_for(bytes), [&] { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)), finish(); });
  };
  print("pageable copy to the device", bytes, copy_s(device, pageable.data()));
  print("pageable copy to the host", bytes, copy_s(pageable.data(), device));
  print("pinned copy to the device", bytes, copy_s(device, pinned));
  print("pinned copy to the host", bytes, copy_s(pinned, device));
  check(cudaFree(device)), check(cudaFreeHost(pinned));
  const auto allocate_and_free = [&] { check(cudaMalloc(&device, bytes)), check(cudaFree(device)); };
  print("allocate and free", bytes, median_s(repeats_for(bytes), allocate_and_free));
}

static void time_migration(size_t bytes) {
  size_t free_bytes, all_bytes;
  check(cudaMemGetInfo(&free_bytes, &all_bytes));
  if (bytes > free_bytes / 4) return;  // more managed memory than is free can hang a card
  double *shared;
  check(cudaMallocManaged(&shared, bytes));
  const int repeats = repeats_for(bytes);
  const auto on_host = [&] { increment_on_host(shared, bytes); };
  const auto on_device = [&] { increment_on_device(shared, bytes); };
  const auto prefetched = [&] {
#if CUDART_VERSION >= 13000
    check(cudaMemPrefetchAsync(shared, bytes, {cudaMemLocationTypeDevice, 0}, 0));
#else
    check(cudaMemPrefetchAsync(shared, bytes, 0));
#endif
    on_device();
  };
  print("first touch of shared pages by the host", bytes, seconds_of(on_host));
  print("kernel on pages that the host has", bytes, median_s(repeats, on_host, on_device));
  print("the same after a prefetch", bytes, median_s(repeats, on_host, prefetched));
  print("kernel on pages that the device has", bytes, median_s(repeats, on_device));
  print("host on pages that the device has", bytes, median_s(repeats, on_device, on_host));
  check(cudaFree(shared));
}

int main() {
  puts("what,bytes,seconds");
  print("start", 0, seconds_of([] { nothing<<<1, 1>>>(), finish(); }));
  time_launches();
  for (size_t bytes : {4 << 20, 256 << 20}) time_triad(bytes);
  for (size_t bytes : {8, 4 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20}) time_copies(bytes);
  for (size_t bytes : {4 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20}) time_migration(bytes);
}
