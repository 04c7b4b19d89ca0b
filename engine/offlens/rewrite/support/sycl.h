/* Support for loops that were ported to SYCL 2020. offlens wrote this file; it is yours to keep and change.
 * Built without a SYCL compiler, the program runs as it did before, on the host. */
#ifndef OFFLENS_SYCL_H
#define OFFLENS_SYCL_H
#define OFFLENS_INLINE inline
@hide
@host.h
@shared.h

// AdaptiveCpp names the language only in its own header.
#if defined(SYCL_LANGUAGE_VERSION) || defined(__ACPP__) || defined(__HIPSYCL__)
#define OFFLENS_HAS_SYCL
#define OFFLENS_BUILD with_sycl
#define OFFLENS_DEVICE SYCL_EXTERNAL
#undef __SYCL_ID_QUERIES_FIT_IN_INT__ // by which DPC++ rejects ranges of more than 2^31 work-items
#include <sycl/sycl.hpp>
#else
#define OFFLENS_BUILD without_sycl
#define OFFLENS_DEVICE
#endif

#if defined(__cplusplus) && __cplusplus >= 201103L
@prelude.h

namespace offlens {
inline namespace OFFLENS_BUILD {

@launch.h

#ifndef OFFLENS_HAS_SYCL
@no_device.h
#else
/* ---- The device ---- */

// The program's one queue. SYCL picks the device: a GPU if it finds one, and else the CPU.
// With DPC++, `sycl-ls` lists the devices, and ONEAPI_DEVICE_SELECTOR=opencl:gpu, say, chooses among them.
inline sycl::queue &queue() {
  const auto report = [](sycl::exception_list errors) {
    for (const std::exception_ptr &error : errors) {
      try {
        std::rethrow_exception(error);
      } catch (const std::exception &failure) {
        offlens_fail(failure.what());
      }
    }
  };
  // The vectoriser of Intel's CPU device miscompiles some kernels, so it is off unless the environment asks for it.
  static const int ignored [[maybe_unused]] = setenv("CL_CONFIG_USE_VECTORIZER", "false", 0);
  // Never destroyed, since the SYCL runtime may be gone by then.
  static auto *const one = [&] {
    auto *const made = new sycl::queue(sycl::default_selector_v, report, sycl::property::queue::in_order());
    if (!made->get_device().is_gpu()) offlens_no_gpu();
    return made;
  }();
  return *one;
}

constexpr bool has_device = true;
inline void wait() { queue().wait_and_throw(); }
inline void copy(void *to, const void *from, size_t bytes) { queue().memcpy(to, from, bytes).wait_and_throw(); }
inline void release(char *memory) { wait(), sycl::free(memory, queue()); }
inline char *allocate(size_t bytes) { return static_cast<char *>(sycl::aligned_alloc_device(64, bytes, queue())); }

#ifdef OFFLENS_SHARED_PART
extern "C" __attribute__((weak)) void *offlens_device_share(size_t bytes) {
  void *memory = sycl::malloc_shared(bytes, queue());
  if (!memory) offlens_fail("the device has no shared memory left");
  return memory;
}
extern "C" __attribute__((weak)) void offlens_device_unshare(void *memory) {
  memory ? release(static_cast<char *>(memory)) : wait();
}
#endif

template <class Number>
using Atomic = sycl::atomic_ref<Number, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                sycl::access::address_space::global_space>;

struct Update_add;
struct Update_store;
template <class Number, class Operation> void atomically(Number &to, Number value, Operation operation) {
  Atomic<Number> element(to);
  if constexpr (std::is_same_v<Operation, Update_add>) {
    element.fetch_add(value);
  } else if constexpr (std::is_same_v<Operation, Update_store>) {
    element.store(value);
  } else {
    Number seen = element.load();
    while (!element.compare_exchange_weak(seen, operation(seen, value))) {
    }
  }
}
#endif

@atomics.h

@memory.h

#ifdef OFFLENS_HAS_SYCL
template <class Value, class Operation> auto reduction(Result<Value, Operation> &result) {
  if constexpr (std::is_same_v<Operation, Operation_sum>)
    return sycl::reduction(result.get(), sycl::plus<>());
  else
    return sycl::reduction(result.get(), result.neutral, Operation());
}

// A work-item's part of a reduction, which is combined once the body has run.
template <class Value, class Reducer> struct Contribution {
  Value part;
  Reducer reducer;
  Value &get() { return part; }
  ~Contribution() { reducer.combine(part); }
};

// The work-items in the loops that follow `Outer` in the order.
template <int Outer, int... Order> long items_inside(const Nest<Order...> &nest) {
  long items = 1;
  ((items = Order == Outer ? 1 : items * nest.loops[Order].count), ...);
  return items;
}

template <class... Values, class... Operations, int... Order, class Body>
void launch_with(const Nest<Order...> &nest, const Body &body, Result<Values, Operations> &&...results) {
  // A GPU's grid may end at 65,535 in all but its last dimension. A nest beyond that is laid out in the last alone.
  constexpr int last = sizeof...(Order) - 1, order[] = {Order...}, fastest = order[last];
  const bool is_flat = ((Order != fastest && nest.loops[Order].count > 65535) || ...);
  const auto start = [&](Values... neutrals) {
    const auto work_item = [=](sycl::id<sizeof...(Order)> id, auto &...reducers) {
      long at[3] = {};
      int dimension = 0;
      ((at[Order] = static_cast<long>(id[dimension++])), ...);
      if constexpr (last > 0) {
        const long item = static_cast<long>(id[last]);
        if (is_flat) ((at[Order] = item / items_inside<Order>(nest) % nest.loops[Order].count), ...);
      }
      iterate(nest, at, body, Contribution<Values, decltype(reducers)>{neutrals, reducers}.get()...);
    };
    const long all = (nest.loops[Order].count * ...);
    const sycl::range<sizeof...(Order)> items(
        static_cast<size_t>(!is_flat ? nest.loops[Order].count : Order == fastest ? all : 1)...);
    queue().parallel_for(items, reduction(results)..., work_item);
  };
  start(results.neutral...);
  if constexpr ((std::is_same_v<Operations, Operation_again_in_order_if> || ...)) {
    if ((results.asks_for_order() | ...)) {
      const auto again = [&](Values *...values) {
        queue().parallel_for(sycl::range<1>(1), [=](sycl::id<1>) { in_order(nest, 0, nest.loops[0].count, body, *values...); });
      };
      again(results.get()...);
    }
  }
}

template <class Range, class Body, class... Values, class... Operations>
void launch(const Range &nest, const Body &body, Reduction<Values, Operations>... reductions) {
  launch_with(nest, body, Result<Values, Operations>(reductions)...);
}
#endif

@dispatch.h

@parallel_for.h

} // inline namespace
} // namespace offlens
#endif
@show
#endif
