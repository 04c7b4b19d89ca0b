/* ---- Updates of an element that several iterations may make at once ---- */

#define OFFLENS_UPDATE(name, combined)                                                          \
  struct Update_##name {                                                                        \
    template <class Number> OFFLENS_INLINE Number operator()(Number old, Number value) const {  \
      return static_cast<void>(old), static_cast<Number>(combined);                             \
    }                                                                                           \
  };                                                                                            \
  template <class Number> OFFLENS_INLINE void atomic_##name(Number &to, Plain<Number> value) {   \
    atomically(to, value, Update_##name());                                                     \
  }

OFFLENS_UPDATE(store, value)
OFFLENS_UPDATE(add, old + value)
OFFLENS_UPDATE(multiply, old *value)
OFFLENS_UPDATE(min, value < old ? value : old)
OFFLENS_UPDATE(max, value > old ? value : old)
OFFLENS_UPDATE(fmin, value < old || is_nan(old) ? value : old)
OFFLENS_UPDATE(fmax, value > old || is_nan(old) ? value : old)
OFFLENS_UPDATE(and, old &value)
OFFLENS_UPDATE(or, old | value)
OFFLENS_UPDATE(xor, old ^ value)
#undef OFFLENS_UPDATE

// `atomic(counts[key]) += 1`, for text that C compiles too.
template <class Number> struct AtomicElement {
  Number &element;
  OFFLENS_INLINE void operator+=(Number value) const { atomic_add(element, value); }
  OFFLENS_INLINE void operator-=(Number value) const { atomic_add(element, -value); }
  OFFLENS_INLINE void operator*=(Number value) const { atomic_multiply(element, value); }
  OFFLENS_INLINE void operator&=(Number value) const { atomic_and(element, value); }
  OFFLENS_INLINE void operator|=(Number value) const { atomic_or(element, value); }
  OFFLENS_INLINE void operator^=(Number value) const { atomic_xor(element, value); }
  OFFLENS_INLINE void operator++() const { *this += 1; }
  OFFLENS_INLINE void operator--() const { *this -= 1; }
  OFFLENS_INLINE void operator++(int) const { *this += 1; }
  OFFLENS_INLINE void operator--(int) const { *this -= 1; }
};
template <class Number> OFFLENS_INLINE AtomicElement<Number> atomic(Number &element) { return {element}; }
