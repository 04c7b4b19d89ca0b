/* ---- parallel_for(range, reductions..., body) ----
 *
 * Starts a kernel. It waits only for a reduction's result: host code that needs the kernel's data calls `wait`. */

// Moves the first argument to the end so many times, which brings the body to the front.
template <int Times> struct Rotation {
  template <class Range, class First, class... Rest>
  static void run(const Range &nest, const First &first, const Rest &...rest) {
    Rotation<Times - 1>::run(nest, rest..., first);
  }
};
template <> struct Rotation<0> {
  template <class... Arguments> static void run(const Arguments &...arguments) { dispatch(arguments...); }
};

template <class Range, class... Arguments> void parallel_for(const Range &nest, const Arguments &...arguments) {
  Rotation<sizeof...(Arguments) - 1>::run(nest, arguments...);
}
