#if defined(__cplusplus) && !defined(OFFLENS_VIEWS_PART)
#define OFFLENS_VIEWS_PART
#include <type_traits>
namespace offlens {

template <class Type> using Plain = typename std::remove_cv<typename std::remove_reference<Type>::type>::type;

// Stands in a kernel for a std::vector, std::array, std::span or smart pointer.
template <class Element> struct View {
  Element *elements;
  size_t count;
  OFFLENS_INLINE Element &operator[](long index) const { return elements[index]; }
  OFFLENS_INLINE Element &front() const { return elements[0]; }
  OFFLENS_INLINE Element &back() const { return elements[count - 1]; }
  OFFLENS_INLINE Element *data() const { return elements; }
  OFFLENS_INLINE Element *get() const { return elements; }
  OFFLENS_INLINE Element *operator->() const { return elements; }
  OFFLENS_INLINE Element &operator*() const { return *elements; }
  OFFLENS_INLINE Element *begin() const { return elements; }
  OFFLENS_INLINE Element *end() const { return elements + count; }
  OFFLENS_INLINE const Element *cbegin() const { return begin(); }
  OFFLENS_INLINE const Element *cend() const { return end(); }
  OFFLENS_INLINE size_t size() const { return count; }
  OFFLENS_INLINE bool empty() const { return count == 0; }
};

template <class Element> OFFLENS_INLINE View<Element> view(Element *elements, size_t count) {
  return {elements, count};
}

// Room for an object of which a work-item sets only the members that it uses. No constructor or destructor runs.
template <class Object> union Blank {
  Object object;
  OFFLENS_INLINE Blank() {}
  OFFLENS_INLINE ~Blank() {}
};

// Fills an array in a work-item's own struct, from the part of the original that the kernel can read.
template <class Element, size_t Count>
OFFLENS_INLINE void assign(Element (&array)[Count], const Element *from, long first = 0, long end = Count) {
  for (long at = 0; at < static_cast<long>(Count); ++at)
    if (first <= at && at < end) array[at] = from[at];
}

} // namespace offlens
#endif
