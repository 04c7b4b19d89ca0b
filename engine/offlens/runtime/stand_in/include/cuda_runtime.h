// As much of CUDA, or with __HIPCC__ of HIP, as ports and simple kernels use, for an ordinary C++ compiler. See `../stand_in.h`.
#pragma once
#include "offlens_stand_in.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <type_traits>

#define __host__
#define __device__
#define __global__
#define __shared__ thread_local // one thread of the host runs a whole block
#define __forceinline__ inline
#define __launch_bounds__(...)

#ifdef __HIPCC__
#define OFFLENS_API(name) hip##name
constexpr int warpSize = 64;
#else
#define OFFLENS_API(name) cuda##name
#define __nv_is_extended_device_lambda_closure_type(type) false
constexpr int warpSize = 32;
#endif

// ---- The host's side ----

enum OFFLENS_API(Error_t) : int { OFFLENS_API(Success), OFFLENS_API(ErrorMemoryAllocation) = 2, hipErrorOutOfMemory = 2 };
enum OFFLENS_API(MemcpyKind) {
  OFFLENS_API(MemcpyHostToHost),
  OFFLENS_API(MemcpyHostToDevice),
  OFFLENS_API(MemcpyDeviceToHost),
  OFFLENS_API(MemcpyDeviceToDevice),
  OFFLENS_API(MemcpyDefault)
};
struct cudaDeviceProp {
  char name[256];
};
using hipDeviceProp_t = cudaDeviceProp;

#pragma GCC visibility push(default)
extern "C" {
OFFLENS_API(Error_t) OFFLENS_API(Malloc)(void **memory, size_t bytes);
OFFLENS_API(Error_t) OFFLENS_API(MallocManaged)(void **memory, size_t bytes, unsigned flags = 1);
OFFLENS_API(Error_t) OFFLENS_API(Free)(void *memory);
OFFLENS_API(Error_t) OFFLENS_API(Memcpy)(void *to, const void *from, size_t bytes, OFFLENS_API(MemcpyKind) kind);
OFFLENS_API(Error_t) OFFLENS_API(Memset)(void *memory, int byte, size_t bytes);
OFFLENS_API(Error_t) OFFLENS_API(DeviceSynchronize)();
OFFLENS_API(Error_t) OFFLENS_API(GetLastError)();
OFFLENS_API(Error_t) OFFLENS_API(GetDeviceCount)(int *count);
OFFLENS_API(Error_t) OFFLENS_API(GetDevice)(int *device);
OFFLENS_API(Error_t) OFFLENS_API(GetDeviceProperties)(cudaDeviceProp *properties, int device);
const char *OFFLENS_API(GetErrorString)(OFFLENS_API(Error_t) status);
extern char __data_start[], _end[];
}
#pragma GCC visibility pop

template <class Type> OFFLENS_API(Error_t) OFFLENS_API(Malloc)(Type **memory, size_t bytes) {
  return OFFLENS_API(Malloc)((void **)memory, bytes);
}
template <class Type> OFFLENS_API(Error_t) OFFLENS_API(MallocManaged)(Type **memory, size_t bytes) {
  return OFFLENS_API(MallocManaged)((void **)memory, bytes, 1);
}

struct dim3 : offlens_triple {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : offlens_triple{x, y, z} {}
};

namespace offlens_stand_in {

__attribute__((constructor(101))) static void start() { offlens_stand_in_start(__data_start, _end); }

// `kernel<<<blocks, threads>>>(arguments)` becomes `launcher(a lambda that calls kernel, blocks, threads)(arguments)`.
template <class Kernel> struct Launcher {
  Kernel kernel;
  dim3 grid_size, block_size;

  template <class... Arguments> void operator()(Arguments... arguments) const {
    const auto call = [callee = kernel, arguments...] { callee(arguments...); };
    const auto run_thread = [](const void *copy) { (*static_cast<decltype(call) *>(copy))(); };
    const offlens_launch launch = {run_thread, grid_size, block_size, warpSize, sizeof call};
    offlens_stand_in_launch(&launch, &call);
  }
};
template <class Kernel> Launcher<Kernel> launcher(Kernel kernel, dim3 grid_size, dim3 block_size) {
  return {kernel, grid_size, block_size};
}

// ---- A kernel's side ----

inline unsigned rank_in_block() {
  const offlens_position &at = offlens_running;
  return (at.thread.z * at.block_size.y + at.thread.y) * at.block_size.x + at.thread.x;
}
inline int lane() { return rank_in_block() % warpSize; }

// A thread that asks for a lane beyond its own `width` of them keeps its value.
template <class Value> Value shuffle(Value own, int other, int width) {
  static_assert(std::is_arithmetic<Value>::value && sizeof own <= OFFLENS_MOST_EXCHANGED_BYTES, "a shuffle takes a number");
  const Value *const values = static_cast<const Value *>(offlens_stand_in_exchange(&own, sizeof own));
  return other >= 0 && other / width == lane() / width ? values[other] : own;
}

} // namespace offlens_stand_in

static const offlens_triple &threadIdx = offlens_running.thread, &blockIdx = offlens_running.block;
static const offlens_triple &blockDim = offlens_running.block_size, &gridDim = offlens_running.grid_size;

inline void __syncthreads() { offlens_stand_in_wait_for_block(); }

#ifdef __HIPCC__
#define OFFLENS_SHUFFLE(name) name(
#else
#define OFFLENS_SHUFFLE(name) name##_sync(unsigned,
#endif
template <class Value> Value OFFLENS_SHUFFLE(__shfl) Value own, int lane, int width = warpSize) {
  return offlens_stand_in::shuffle(own, offlens_stand_in::lane() / width * width + lane % width, width);
}
template <class Value> Value OFFLENS_SHUFFLE(__shfl_down) Value own, unsigned distance, int width = warpSize) {
  return offlens_stand_in::shuffle(own, offlens_stand_in::lane() + distance, width);
}
template <class Value> Value OFFLENS_SHUFFLE(__shfl_xor) Value own, int bits, int width = warpSize) {
  return offlens_stand_in::shuffle(own, offlens_stand_in::lane() ^ bits, width);
}
#undef OFFLENS_SHUFFLE

// Threads give way to each other only where they wait, so a plain update is atomic.
template <class Number> Number atomicAdd(Number *to, std::common_type_t<Number> value) {
  const Number old = *to;
  return *to = old + value, old;
}
template <class Number> Number atomicCAS(Number *to, std::common_type_t<Number> expected, std::common_type_t<Number> value) {
  Number old;
  memcpy(&old, to, sizeof old); // `to` may be a number of another type
  if (old == expected) memcpy(to, &value, sizeof value);
  return old;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return hypotf(hypotf(x, y), z); }
