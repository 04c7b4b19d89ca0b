/* ---- Updates of an element that several iterations may make at once ---- */

#define OFFLENS_ATOMIC(name, combined)                                                          \
  struct Update_##name {                                                                        \
    template <class Number> OFFLENS_INLINE Number operator()(Number old, Number value) const {  \
      return static_cast<void>(old), static_cast<Number>(combined);                             \
    }                                                                                           \
  };                                                                                            \
  template <class Number> OFFLENS_IN_KERNEL void atomic_##name(Number &to, Plain<Number> value) { \
    atomically(to, value, Update_##name());                                                     \
  }

OFFLENS_ATOMIC(store, value)
OFFLENS_ATOMIC(add, old + value)
OFFLENS_ATOMIC(multiply, old *value)
OFFLENS_ATOMIC(min, value < old ? value : old)
OFFLENS_ATOMIC(max, value > old ? value : old)
OFFLENS_ATOMIC(fmin, value < old || is_nan(old) ? value : old)
OFFLENS_ATOMIC(fmax, value > old || is_nan(old) ? value : old)
OFFLENS_ATOMIC(and, old &value)
OFFLENS_ATOMIC(or, old | value)
OFFLENS_ATOMIC(xor, old ^ value)
#undef OFFLENS_ATOMIC
