/* ---- Functions of the standard library that a kernel cannot call as they stand ---- */
#include <cmath>
namespace offlens {

template <class X, class Y, class Z> OFFLENS_INLINE auto hypot(X x, Y y, Z z) -> decltype(std::hypot(x, y, z)) {
#ifdef OFFLENS_DEVICE_PASS
  using Number = decltype(std::hypot(x, y, z));
  return std::hypot(std::hypot(Number(x), Number(y)), Number(z));
#else
  return std::hypot(x, y, z);
#endif
}

template <class X, class Y> OFFLENS_INLINE auto hypot(X x, Y y) -> decltype(std::hypot(x, y)) { return std::hypot(x, y); }

// A constant has a value on the device, but no address that a reference could hold.
template <class Number> OFFLENS_INLINE constexpr Number value_of(Number constant) { return constant; }

// nvcc turns `std::copy` into nothing, without a word.
template <class From, class To> OFFLENS_INLINE To copy_range(From first, From end, To to) {
  for (; first != end; ++first, ++to) *to = *first;
  return to;
}

} // namespace offlens
