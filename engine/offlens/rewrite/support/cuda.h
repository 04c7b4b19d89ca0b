/* Support for loops that were ported to CUDA. offlens wrote this file; it is yours to keep and change.
 * Built without nvcc, the program runs as it did before, on the host. */
#ifndef OFFLENS_CUDA_H
#define OFFLENS_CUDA_H
@hide
@host.h
@shared.h

#ifdef __CUDACC__
#define OFFLENS_BUILD with_cuda
#define OFFLENS_HAS_KERNELS
#ifdef __CUDA_ARCH__
#define OFFLENS_DEVICE_PASS
#endif
#define OFFLENS_DEVICE __host__ __device__
#define OFFLENS_KERNEL __device__
#define CUDA_NO_HALF // which leaves the name `half` to the program
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#else
#define OFFLENS_BUILD without_cuda
#define OFFLENS_DEVICE
#define OFFLENS_KERNEL
#endif
#define OFFLENS_INLINE OFFLENS_DEVICE inline

#if defined(__cplusplus) && __cplusplus >= 201103L
@prelude.h

namespace offlens {
inline namespace OFFLENS_BUILD {

@launch.h

#ifndef __CUDACC__
@no_device.h
#else
/* ---- The device ---- */

// Kernels run in the default stream of the current device. CUDA_VISIBLE_DEVICES chooses among several.
inline void check(cudaError_t status) {
  if (status != cudaSuccess) offlens_fail(cudaGetErrorString(status));
}

constexpr bool has_device = true;
inline void wait() { check(cudaDeviceSynchronize()); }
inline void copy(void *to, const void *from, size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); }
inline void release(char *memory) { check(cudaFree(memory)); }
inline char *allocate(size_t bytes) {
  void *memory = nullptr;
  if (cudaMalloc(&memory, bytes) != cudaSuccess) static_cast<void>(cudaGetLastError());
  return static_cast<char *>(memory);
}

#ifdef OFFLENS_SHARED_PART
extern "C" __attribute__((weak)) void *offlens_device_share(size_t bytes) {
  void *memory = nullptr;
  check(cudaMallocManaged(&memory, bytes));
  return memory;
}
extern "C" __attribute__((weak)) void offlens_device_unshare(void *memory) {
  cudaDeviceSynchronize(), cudaFree(memory); // unchecked, as the runtime may be gone at exit
}
#endif

struct Update_add;
template <class Number, class Operation> OFFLENS_INLINE void atomically(Number &to, Number value, Operation operation) {
#ifndef __CUDA_ARCH__
@host_atomic.h
#else
  using Bits = std::conditional_t<sizeof(Number) == 4, unsigned, unsigned long long>;
  constexpr bool is_sum = std::is_same_v<Operation, Update_add> || std::is_same_v<Operation, Operation_sum>;
  if constexpr (is_sum && (std::is_floating_point_v<Number> || sizeof(Number) == 4)) {
    atomicAdd(&to, value);
  } else if constexpr (is_sum && std::is_integral_v<Number>) {
    atomicAdd(reinterpret_cast<Bits *>(&to), static_cast<Bits>(value));
  } else {
    Bits *const place = reinterpret_cast<Bits *>(&to);
    for (Bits expected = *place, wanted;;) {
      Number number;
      memcpy(&number, &expected, sizeof number);
      number = operation(number, value);
      memcpy(&wanted, &number, sizeof number);
      if (wanted == expected) return; // as for most candidates of a minimum
      const Bits found = atomicCAS(place, expected, wanted);
      if (found == expected) return;
      expected = found;
    }
  }
#endif
}
#endif

@atomics.h

@memory.h

#ifdef __CUDACC__
constexpr int block_threads = 256, warp_threads = 32;

// A thread's part of a reduction. The parts are combined by warp, then by block, and each block updates the result once.
template <class Value, class Operation> struct ThreadPart {
  Value *result, value;
  __device__ void add_to_result() {
    __shared__ Value of_warps[block_threads / warp_threads];
    const auto warp = cooperative_groups::tiled_partition<warp_threads>(cooperative_groups::this_thread_block());
    value = cooperative_groups::reduce(warp, value, Operation());
    if (warp.thread_rank() == 0) of_warps[threadIdx.x / warp_threads] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int other = 1; other < block_threads / warp_threads; ++other) value = Operation()(value, of_warps[other]);
      atomically(*result, value, Operation());
    }
    __syncthreads(); // the kernel's next reduction may have the same `of_warps`
  }
};

// Neighbouring threads step through the loop that is last in `Order`.
template <class Body, int... Order, class... Values>
__device__ void run_item(const Nest<Order...> &nest, long item, const Body &body, Values &...values) {
  const int order[] = {Order...};
  long at[3] = {};
  for (int dimension = sizeof...(Order) - 1; dimension > 0; --dimension) {
    at[order[dimension]] = item % nest.loops[order[dimension]].count;
    item /= nest.loops[order[dimension]].count;
  }
  at[order[0]] = item;
  iterate(nest, at, body, values...);
}

// nvcc allows a kernel only one pack of parameters.
template <class Range, class Body, class... Parts>
__global__ void kernel(Range nest, long items, Body body, Parts... parts) {
  long item = blockIdx.x * static_cast<long>(block_threads) + threadIdx.x;
  if constexpr (sizeof...(Parts) == 0) {
    if (item < items) run_item(nest, item, body);
  } else {
    for (; item < items; item += gridDim.x * static_cast<long>(block_threads)) run_item(nest, item, body, parts.value...);
    (parts.add_to_result(), ...);
  }
}

template <class Range, class Body, class... Values>
__global__ void kernel_in_order(Range nest, Body body, Values *...values) {
  in_order(nest, 0, nest.loops[0].count, body, *values...);
}

template <class Range, class Body, class... Parts> void start(const Range &nest, const Body &body, Parts... parts) {
  const long items = nest.loops[0].count * nest.loops[1].count * nest.loops[2].count;
  long blocks = (items + block_threads - 1) / block_threads;
  // Blocks queue up at the result of a reduction. So there are few, and their threads take several items each.
  if (sizeof...(Parts) != 0 && blocks > 4096) blocks = 4096;
  kernel<<<static_cast<unsigned>(blocks), block_threads>>>(nest, items, body, parts...);
  check(cudaGetLastError());
}

template <class... Values, class... Operations, class Range, class Body>
void launch_with(const Range &nest, const Body &body, Result<Values, Operations> &&...results) {
  start(nest, body, ThreadPart<Values, Operations>{results.get(), results.neutral}...);
  if constexpr ((std::is_same_v<Operations, Operation_again_in_order_if> || ...)) {
    if ((results.asks_for_order() | ...)) kernel_in_order<<<1, 1>>>(nest, body, results.get()...);
    check(cudaGetLastError());
  }
}

// The host can call a lambda that is marked OFFLENS_DEVICE, and only such a kernel has a condition.
template <class Range, class Body, class... Values, class... Operations>
void dispatch(const Range &nest, const Body &body, Reduction<Values, Operations>... reductions) {
  if (nest.is_empty()) return sizeof...(reductions) ? wait() : void();
  if (offlens_observe) offlens_observe(nest.file, nest.line, nest.is_parallel);
  if (nest.is_parallel) return launch_with(nest, body, Result<Values, Operations>(reductions)...);
  wait();
  if constexpr (!__nv_is_extended_device_lambda_closure_type(Body)) on_host(nest, body, reductions...);
}
#else
@dispatch.h
#endif

@parallel_for.h

} // inline namespace
} // namespace offlens
#endif
@show
#endif
