// As much of SYCL as ports use, on a device whose memory really is apart from the host's. Needs AddressSanitizer.
//
// While a kernel runs, the host's heap, its globals and all that was ever copied are unreadable. New device memory
// holds garbage and has guard zones. Work-items run in a scrambled order, and only once the host waits, so a
// missing wait shows. Shared memory is open to both sides. Tallies go to the file in DEVICE_LOG.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <functional>
#include <numeric>
#include <sanitizer/asan_interface.h>
#include <string>
#include <tuple>
#include <vector>

#define SYCL_EXTERNAL
#define UNCHECKED __attribute__((no_sanitize("address")))
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                         void (*)(const volatile void *));
extern "C" char __data_start, _end;

namespace sycl {
namespace detail {
struct Piece {
  const volatile void *begin;
  size_t bytes;
};

struct Device {
  Piece heap[1 << 14], copied[256];
  size_t heap_count, copied_count, launches, to_bytes, from_bytes, allocations;
  bool is_allocating;
};

UNCHECKED inline Device &device() {
  static Device *const one = static_cast<Device *>(calloc(1, sizeof(Device)));
  return *one;
}

inline void on_malloc(const volatile void *begin, size_t bytes) {
  if (!device().is_allocating) device().heap[device().heap_count++] = {begin, bytes};
}

inline void on_free(const volatile void *begin) {
  Device &d = device();
  for (size_t at = d.heap_count; at--;)
    if (d.heap[at].begin == begin) d.heap[at] = d.heap[--d.heap_count];
}

inline void write_log() {
  if (FILE *file = getenv("DEVICE_LOG") ? fopen(getenv("DEVICE_LOG"), "w") : nullptr) {
    fprintf(file, "%zu %zu %zu %zu\n", device().launches, device().to_bytes, device().from_bytes, device().allocations);
    fclose(file);
  }
}

inline const int started = (device(), __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free), atexit(write_log));

UNCHECKED inline void set_readable(Device &d, bool readable) {
  const auto set = readable ? __asan_unpoison_memory_region : __asan_poison_memory_region;
  for (size_t at = 0; at < d.heap_count; ++at) set(d.heap[at].begin, d.heap[at].bytes);
  for (size_t at = 0; at < d.copied_count; ++at) set(d.copied[at].begin, d.copied[at].bytes);
  set(&__data_start, &_end - &__data_start);
  if (readable) d.copied_count = 0;
}

inline std::vector<Piece> &allocations() {
  static auto *const all = new std::vector<Piece>;
  return *all;
}

inline std::vector<Piece> &shared() {
  static auto *const all = new std::vector<Piece>;
  return *all;
}

inline bool is_among(const std::vector<Piece> &pieces, const void *address) {
  return std::any_of(pieces.begin(), pieces.end(), [&](Piece piece) {
    return size_t(static_cast<const char *>(address) - (const char *)piece.begin) < piece.bytes;
  });
}

inline bool is_on_device(const void *address) { return is_among(allocations(), address); }
inline bool is_visible(const void *address) { return is_on_device(address) || is_among(shared(), address); }
} // namespace detail

template <int Dimensions> struct id {
  std::array<size_t, Dimensions> at;
  size_t operator[](int dimension) const { return at[dimension]; }
};

template <int Dimensions> struct range : id<Dimensions> {
  template <class... Counts> range(Counts... counts) : id<Dimensions>{{size_t(counts)...}} {}
};

template <class Number, class Operation> struct reducer {
  Number *result, identity;
  bool has_identity;
  void combine(const Number &value) {
    *result = Operation()(has_identity ? Operation()(identity, value) : value, *result);
  }
};

template <class Number, class Operation> reducer<Number, Operation> reduction(Number *result, Operation) {
  if (!detail::is_visible(result)) abort();
  return {result, {}, false};
}

template <class Number, class Operation> reducer<Number, Operation> reduction(Number *result, Number identity, Operation) {
  if (!detail::is_visible(result)) abort();
  return {result, identity, true};
}

using std::plus;

enum class memory_order { relaxed };
enum class memory_scope { device };
namespace access {
enum class address_space { global_space };
}

template <class Number, memory_order, memory_scope, access::address_space> struct atomic_ref {
  Number &to;
  explicit atomic_ref(Number &to) : to(to) {}
  Number load() { return to; }
  void store(Number value) { to = value; }
  bool compare_exchange_weak(Number &, Number wanted) { return to = wanted, true; }
  void fetch_add(Number value) { to += value; }
};

using exception_list = std::vector<std::exception_ptr>;
inline constexpr int default_selector_v = 0;
namespace property::queue {
struct in_order {};
} // namespace property::queue

class queue {
public:
  template <class... Arguments> explicit queue(Arguments...) {}
  struct Gpu {
    bool is_gpu() const { return true; }
  };
  Gpu get_device() const { return {}; }
  void wait_and_throw() {
    for (size_t at = 0; at < pending.size(); ++at) pending[at]();
    pending.clear();
  }

  queue &memcpy(void *to, const void *from, size_t bytes) {
    wait_and_throw();
    detail::Device &d = detail::device();
    const bool is_inward = detail::is_on_device(to);
    if (is_inward == detail::is_on_device(from)) abort();
    (is_inward ? d.to_bytes : d.from_bytes) += bytes;
    const char here = 0; // what is on the heap or global is made unreadable anyway
    if (is_inward && from > &here && bytes > 16) d.copied[d.copied_count++] = {from, bytes};
    std::memcpy(to, from, bytes);
    return *this;
  }

  template <int Dimensions, class... Arguments> void parallel_for(range<Dimensions> size, Arguments... arguments) {
    ++detail::device().launches;
    pending.push_back([=] { run(size, std::make_tuple(arguments...), std::make_index_sequence<sizeof...(Arguments) - 1>()); });
  }

private:
  std::vector<std::function<void()>> pending;

  template <int Dimensions, class Arguments, size_t... Reducers>
  static void run(range<Dimensions> size, Arguments arguments, std::index_sequence<Reducers...>) {
    const auto body = std::get<sizeof...(Reducers)>(arguments);
    static_assert(std::is_trivially_destructible_v<decltype(body)>);
    const size_t items = std::accumulate(size.at.begin(), size.at.end(), size_t(1), std::multiplies<>());
    size_t stride = items * 5 / 8 + 1;
    while (std::gcd(stride, items) != 1) ++stride;
    detail::Device &d = detail::device();
    detail::set_readable(d, false);
    for (size_t count = 0; count < items; ++count) {
      id<Dimensions> position;
      size_t item = (count * stride + items / 2) % items;
      for (int at = Dimensions; at--; item /= size[at]) position.at[at] = item % size[at];
      body(position, std::get<Reducers>(arguments)...);
    }
    detail::set_readable(d, true);
  }
};

inline void *aligned_alloc_device(size_t alignment, size_t bytes, queue &) {
  void *memory = nullptr;
  detail::device().is_allocating = true;
  if (posix_memalign(&memory, alignment, bytes)) abort();
  detail::device().is_allocating = false;
  ++detail::device().allocations;
  detail::allocations().push_back({memory, bytes});
  return std::memset(memory, 0x7b, bytes);
}

inline void *malloc_shared(size_t bytes, queue &) {
  detail::device().is_allocating = true;
  void *memory = std::malloc(bytes);
  detail::device().is_allocating = false;
  detail::shared().push_back({memory, bytes});
  return std::memset(memory, 0x7b, bytes);
}

inline void free(void *memory, queue &) {
  for (auto *all : {&detail::allocations(), &detail::shared()})
    all->erase(std::remove_if(all->begin(), all->end(), [&](detail::Piece piece) { return piece.begin == memory; }), all->end());
  std::free(memory);
}
} // namespace sycl
