/* ---- What a kernel touches, and the test of whether arrays overlap ---- */

template <class Element> OFFLENS_INLINE Element *shifted(Element *pointer, long bytes) {
  return (Element *)((const char *)pointer + bytes);
}

// An array of several dimensions whose rows have a length that is known only at run time.
template <class Row> struct Rows {
  Row first;
  long row_bytes;
  OFFLENS_INLINE Row operator[](long index) const { return shifted(first, index * row_bytes); }
  OFFLENS_INLINE Row operator*() const { return first; }
  OFFLENS_INLINE Rows operator+(long index) const { return {(*this)[index], row_bytes}; }
  OFFLENS_INLINE friend Rows shifted(Rows rows, long bytes) { return {shifted(rows.first, bytes), rows.row_bytes}; }
};

template <class Element> const void *address(Element *array, long index) { return array + index; }
template <class Row> const void *address(Rows<Row> array, long index) { return address(array[index], 0); }
template <class Element> size_t number_bytes(Element *) { return sizeof(typename std::remove_all_extents<Element>::type); }
template <class Row> size_t number_bytes(Rows<Row> array) { return number_bytes(array.first); }
template <class Element> long step_bytes(Element *) { return sizeof(Element); }
template <class Row> long step_bytes(Rows<Row> array) { return array.row_bytes; }

// `rows(rows(elements, 4), 3)` is an array of 3 by 4 matrices.
template <class Row> Rows<Row> rows(Row first, long length) { return {first, length * step_bytes(first)}; }

// What a kernel touches of an array.
struct Span {
  offlens_span bytes;
  const void *origin;
  bool is_in_step;
  // Arrays that are in step have the same subscripts in the kernel, so two of them may be the very same.
  Span in_step() const { return {bytes, origin, true}; }
};

inline Span span_of(offlens_span bytes) { return {bytes, nullptr, false}; }
template <class Pointer> Span span_of(Pointer array, long first, long end, bool writes) {
  return {offlens_span_of(address(array, first), address(array, end), writes), address(array, 0), false};
}
template <class Pointer> Span reads(Pointer array, long first, long end) { return span_of(array, first, end, false); }
template <class Pointer> Span writes(Pointer array, long first, long end) { return span_of(array, first, end, true); }

#ifdef OFFLENS_SHARED_PART
// Anywhere in the shared allocation that the pointer leads into.
inline Span allocation_of(const void *origin, bool writes) { return {offlens_shared_span(origin, writes), origin, false}; }
template <class Pointer> Span reads(Pointer array) { return allocation_of(address(array, 0), false); }
template <class Pointer> Span writes(Pointer array) { return allocation_of(address(array, 0), true); }
#endif

// Whether nothing that the kernel writes is also touched under another name.
inline bool disjoint(std::initializer_list<Span> spans, bool are_in_step = false) {
  for (const Span &one : spans)
    for (const Span &other : spans) {
      const bool are_same = one.origin == other.origin && (are_in_step || (one.is_in_step && other.is_in_step));
      if (&one != &other && one.bytes.writes && !are_same && offlens_meet(one.bytes, other.bytes)) return false;
    }
  return true;
}
inline bool disjoint_or_same(std::initializer_list<Span> spans) { return disjoint(spans, true); }
