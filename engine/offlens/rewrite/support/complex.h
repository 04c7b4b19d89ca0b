/* ---- std::complex ----
 *
 * The library computes with the compiler's own complex type, and nvcc leaves that out of a kernel without a word.
 * These overloads are a better match than the library's templates. On the host they call those. */
#include <complex>
#ifdef OFFLENS_DEVICE_PASS
#define OFFLENS_EITHER(on_host, ...) __VA_ARGS__
#else
#define OFFLENS_EITHER(on_host, ...) on_host
#endif

namespace offlens {
// (a + bi) / (c + di) by Smith's method, which forms no square that might overflow.
template <class T> OFFLENS_INLINE constexpr std::complex<T> quotient(T a, T b, T c, T d) {
  return c == 0 && d == 0 ? std::complex<T>(a / c, b / c)
         : (c < 0 ? -c : c) >= (d < 0 ? -d : d)
             ? std::complex<T>((a + b * (d / c)) / (c + d * (d / c)), (b - a * (d / c)) / (c + d * (d / c)))
             : std::complex<T>((a * (c / d) + b) / (c * (c / d) + d), (b * (c / d) - a) / (c * (c / d) + d));
}
} // namespace offlens

#ifdef OFFLENS_HAS_KERNELS
#define OFFLENS_OPERATOR(T, sign, of_both, real_on_right, real_on_left)                             \
  OFFLENS_INLINE constexpr complex<T> operator sign(const complex<T> &z, const complex<T> &w) {     \
    return OFFLENS_EITHER(operator sign<>(z, w), of_both);                                          \
  }                                                                                                 \
  OFFLENS_INLINE constexpr complex<T> operator sign(const complex<T> &z, const T &x) {              \
    return OFFLENS_EITHER(operator sign<>(z, x), real_on_right);                                    \
  }                                                                                                 \
  OFFLENS_INLINE constexpr complex<T> operator sign(const T &x, const complex<T> &z) {              \
    return OFFLENS_EITHER(operator sign<>(x, z), real_on_left);                                     \
  }                                                                                                 \
  OFFLENS_INLINE constexpr complex<T> &operator sign##=(complex<T> &z, const complex<T> &w) {       \
    return OFFLENS_EITHER(z.operator sign##=(w), z = z sign w);                                     \
  }
#define OFFLENS_COMPLEX(T)                                                                          \
  OFFLENS_OPERATOR(T, +, complex<T>(z.real() + w.real(), z.imag() + w.imag()),                      \
                   complex<T>(z.real() + x, z.imag()), complex<T>(x + z.real(), z.imag()))          \
  OFFLENS_OPERATOR(T, -, complex<T>(z.real() - w.real(), z.imag() - w.imag()),                      \
                   complex<T>(z.real() - x, z.imag()), complex<T>(x - z.real(), -z.imag()))         \
  OFFLENS_OPERATOR(T, *, complex<T>(z.real() * w.real() - z.imag() * w.imag(),                      \
                                    z.real() * w.imag() + z.imag() * w.real()),                     \
                   complex<T>(z.real() * x, z.imag() * x), complex<T>(x * z.real(), x * z.imag()))  \
  OFFLENS_OPERATOR(T, /, offlens::quotient(z.real(), z.imag(), w.real(), w.imag()),                 \
                   complex<T>(z.real() / x, z.imag() / x), offlens::quotient(x, T(), z.real(), z.imag())) \
  OFFLENS_INLINE T abs(const complex<T> &z) { return OFFLENS_EITHER(abs<>(z), hypot(z.real(), z.imag())); } \
  OFFLENS_INLINE T arg(const complex<T> &z) { return OFFLENS_EITHER(arg<>(z), atan2(z.imag(), z.real())); } \
  OFFLENS_INLINE complex<T> polar(const T &length, const T &angle) {                                \
    return OFFLENS_EITHER(polar<>(length, angle), complex<T>(length * cos(angle), length * sin(angle))); \
  }                                                                                                 \
  OFFLENS_INLINE complex<T> exp(const complex<T> &z) {                                              \
    return OFFLENS_EITHER(exp<>(z), z.imag() == 0 ? complex<T>(exp(z.real()), z.imag()) : polar(exp(z.real()), z.imag())); \
  }
namespace std {
OFFLENS_COMPLEX(float)
OFFLENS_COMPLEX(double)
} // namespace std
#undef OFFLENS_COMPLEX
#undef OFFLENS_OPERATOR
#endif
#undef OFFLENS_EITHER

namespace offlens {
// `updated(z) *= 2.0`, since no overload can take the place of a member that takes a real number.
template <class T> struct Updated {
  std::complex<T> &z;
  OFFLENS_INLINE std::complex<T> &operator=(T x) const { return z = std::complex<T>(x); }
  OFFLENS_INLINE std::complex<T> &operator+=(T x) const { return z = z + x; }
  OFFLENS_INLINE std::complex<T> &operator-=(T x) const { return z = z - x; }
  OFFLENS_INLINE std::complex<T> &operator*=(T x) const { return z = z * x; }
  OFFLENS_INLINE std::complex<T> &operator/=(T x) const { return z = z / x; }
};
template <class T> OFFLENS_INLINE Updated<T> updated(std::complex<T> &z) { return {z}; }
} // namespace offlens
