
// What a reduction needs of cooperative groups, whose `reduce` HIP lacks. A tile may be half of a wavefront.
namespace offlens_groups {
struct this_thread_block {};
template <int Threads> struct Tile {
  __device__ unsigned thread_rank() const { return threadIdx.x % Threads; }
};
template <int Threads> __device__ Tile<Threads> tiled_partition(this_thread_block) { return {}; }

// The tile's first thread gets the result. A value of any size is passed on word by word.
template <int Threads, class Value, class Operation> __device__ Value reduce(Tile<Threads>, Value value, Operation operation) {
  for (int distance = Threads / 2; distance > 0; distance /= 2) {
    int words[(sizeof(Value) + sizeof(int) - 1) / sizeof(int)] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (int &word : words) word = __shfl_down(word, distance, Threads);
    Value other = value;
    __builtin_memcpy(static_cast<void *>(&other), words, sizeof other);
    value = operation(value, other);
  }
  return value;
}
} // namespace offlens_groups
