/* ---- Ranges, reductions, and how the host runs a kernel's body ---- */

struct Loop {
  long first, count, step;
  OFFLENS_INLINE long at(long position) const { return first + position * step; }
};

// Up to three nested loops, outermost first. `Order` lists them from the slowest on a device to the fastest.
template <int... Order> struct Nest {
  enum { depth = sizeof...(Order) };
  Loop loops[3];
  bool is_parallel, is_threaded;
  const char *file;
  int line;

  // Where the condition fails, the iterations run in their order on the host.
  Nest only_if(bool condition) const { return {{loops[0], loops[1], loops[2]}, condition, is_threaded, file, line}; }
  // In a build with OpenMP and no device, the host's threads share the outermost loop.
  Nest threaded() const { return {{loops[0], loops[1], loops[2]}, is_parallel, true, file, line}; }
  bool is_empty() const { return loops[0].count <= 0 || loops[1].count <= 0 || loops[2].count <= 0; }
  Nest<Order..., depth> operator*(const Nest<0> &inner) const {
    Nest<Order..., depth> nest = {{loops[0], loops[1], loops[2]}, is_parallel, is_threaded, file, line};
    nest.loops[depth] = inner.loops[0];
    return nest;
  }
};

// From `first` up to, but not including, `end`. The product of two ranges is a nest of two loops.
inline Nest<0> range(long first, long end, const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {{{first, end - first, 1}, {0, 1, 1}, {0, 1, 1}}, true, false, file, line};
}

inline Nest<0> range_down(long first, long end, const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {{{first, first - end, -1}, {0, 1, 1}, {0, 1, 1}}, true, false, file, line};
}

// With `ordered<1, 0>(rows * columns)`, neighbouring work-items step through the rows.
template <int... Order, int... Old> Nest<Order...> ordered(const Nest<Old...> &nest) {
  return {{nest.loops[0], nest.loops[1], nest.loops[2]}, nest.is_parallel, nest.is_threaded, nest.file, nest.line};
}

// Runs one iteration. `at` has its position in each loop.
template <int A, class Body, class... Values>
OFFLENS_INLINE void iterate(const Nest<A> &nest, const long *at, const Body &body, Values &...values) {
  body(nest.loops[0].at(at[0]), values...);
}
template <int A, int B, class Body, class... Values>
OFFLENS_INLINE void iterate(const Nest<A, B> &nest, const long *at, const Body &body, Values &...values) {
  body(nest.loops[0].at(at[0]), nest.loops[1].at(at[1]), values...);
}
template <int A, int B, int C, class Body, class... Values>
OFFLENS_INLINE void iterate(const Nest<A, B, C> &nest, const long *at, const Body &body, Values &...values) {
  body(nest.loops[0].at(at[0]), nest.loops[1].at(at[1]), nest.loops[2].at(at[2]), values...);
}

// Runs the iterations from `first` to `end` of the outermost loop, in their order.
template <class Range, class Body, class... Values>
OFFLENS_INLINE void in_order(const Range &nest, long first, long end, const Body &body, Values &...values) {
  for (long outer = first; outer < end; ++outer)
    for (long middle = 0; middle < (Range::depth > 1 ? nest.loops[1].count : 1); ++middle)
      for (long inner = 0; inner < (Range::depth > 2 ? nest.loops[2].count : 1); ++inner) {
        const long at[] = {outer, middle, inner};
        iterate(nest, at, body, values...);
      }
}

// The body gets a reference for each reduction: on the host to the variable, and on a device to a part of its own.
// A part starts from `Operation::neutral` of the variable's value.
template <class Value, class Operation> struct Reduction {
  Value *result;
  bool is_on_device; // `result` is an element of one of the kernel's arrays
};

// An extreme, and what was noted with it. Of equal extremes, that of the earlier iteration counts.
template <class Value, class Place> struct Located {
  Value value;
  Place place;
  long iteration;
};
template <class Value, class Place> Located<Value, Place> located(Value value, Place place) {
  return {value, place, -1};
}

#define OFFLENS_REDUCTION(name, start, combined)                                                         \
  struct Operation_##name {                                                                              \
    template <class Value> static Value neutral(Value one) { return static_cast<void>(one), start; }     \
    template <class Value> OFFLENS_INLINE Value operator()(Value one, Value other) const {               \
      return static_cast<Value>(combined);                                                               \
    }                                                                                                    \
  };                                                                                                     \
  template <class Value> Reduction<Value, Operation_##name> name(Value &variable) { return {&variable, false}; }

template <class Value> OFFLENS_INLINE bool is_nan(Value value) { return value != value; }

OFFLENS_REDUCTION(sum, Value(0), one + other)
OFFLENS_REDUCTION(product, Value(1), one *other)
OFFLENS_REDUCTION(xor_of, Value(0), one ^ other)
OFFLENS_REDUCTION(and_of, one, one &other)
OFFLENS_REDUCTION(or_of, one, one | other)
OFFLENS_REDUCTION(all, one, one == other ? one : Value(one && other))
OFFLENS_REDUCTION(any, one, one == other ? one : Value(one || other))
// A part is NaN only if the variable was to begin with, and the body has left it so.
OFFLENS_REDUCTION(minimum, one, other < one || is_nan(one) ? other : one)
OFFLENS_REDUCTION(maximum, one, other > one || is_nan(one) ? other : one)
OFFLENS_REDUCTION(first_minimum, one,
                  other.value < one.value || (!(one.value < other.value) && other.iteration < one.iteration) ? other : one)
OFFLENS_REDUCTION(first_maximum, one,
                  other.value > one.value || (!(one.value > other.value) && other.iteration < one.iteration) ? other : one)
// If any iteration sets the flag, the results are dropped, and all iterations run again in their order.
OFFLENS_REDUCTION(again_in_order_if, one, one | other)
#undef OFFLENS_REDUCTION

// The sum of structs whose members are all of one type of number.
template <class Number> struct Operation_sum_of_each {
  template <class Value> static Value neutral(Value one) { return memset(static_cast<void *>(&one), 0, sizeof one), one; }
  template <class Value> OFFLENS_INLINE Value operator()(Value one, Value other) const {
    Number sums[sizeof one / sizeof(Number)], terms[sizeof one / sizeof(Number)];
    __builtin_memcpy(sums, &one, sizeof one), __builtin_memcpy(terms, &other, sizeof one);
    for (size_t at = 0; at < sizeof one / sizeof(Number); ++at) sums[at] += terms[at];
    return __builtin_memcpy(static_cast<void *>(&one), sums, sizeof one), one;
  }
};
template <class Number, class Value> Reduction<Value, Operation_sum_of_each<Number>> sum_of_each(Value &variable) {
  return {&variable, false};
}

template <class Value> Reduction<Value, Operation_sum> sum_at(Value *element) { return {element, true}; }
template <class Value> Reduction<Value, Operation_product> product_at(Value *element) { return {element, true}; }

#ifdef _OPENMP
// One thread's part of a reduction.
template <class Value, class Operation> struct Part {
  Value *result, value;
  ~Part() {
#pragma omp critical(offlens_reduction)
    *result = Operation()(*result, value);
  }
};

template <class Range, class Body, class... Parts> void share_of_thread(const Range &nest, const Body &body, Parts &&...parts) {
#pragma omp for
  for (long outer = 0; outer < nest.loops[0].count; ++outer) in_order(nest, outer, outer + 1, body, parts.value...);
}
#endif

template <class Range, class Body, class... Values, class... Operations>
void on_host(const Range &nest, const Body &body, Reduction<Values, Operations>... reductions) {
#ifdef _OPENMP
  if (nest.is_threaded) {
#pragma omp parallel
    share_of_thread(nest, body, Part<Values, Operations>{reductions.result, Operations::neutral(*reductions.result)}...);
    return;
  }
#endif
  in_order(nest, 0, nest.loops[0].count, body, *reductions.result...);
}
