// Cooperative groups on the stand-in: a block, and its warps.
#pragma once
#include "cuda_runtime.h"

namespace cooperative_groups {

struct thread_block {
  unsigned thread_rank() const { return offlens_stand_in::rank_in_block(); }
  void sync() const { __syncthreads(); }
};
inline thread_block this_thread_block() { return {}; }

template <unsigned Threads> struct thread_block_tile {
  static_assert(warpSize % Threads == 0, "a tile is a part of a warp");
  unsigned thread_rank() const { return offlens_stand_in::lane() % Threads; }
  template <class Value> Value shfl_down(Value own, unsigned distance) const {
    return offlens_stand_in::shuffle(own, offlens_stand_in::lane() + distance, Threads);
  }
};
template <unsigned Threads> thread_block_tile<Threads> tiled_partition(thread_block) { return {}; }

template <unsigned Threads, class Value, class Operation>
Value reduce(thread_block_tile<Threads>, Value own, Operation operation) {
  const Value *const values = offlens_stand_in::values_of_warp(own) + offlens_stand_in::lane() / Threads * Threads;
  Value all = values[0];
  for (unsigned lane = 1; lane < Threads; ++lane) all = operation(all, values[lane]);
  return all;
}

} // namespace cooperative_groups
