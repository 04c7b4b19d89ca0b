// A temporary array for each work-item. The last one uses the array itself, as the last iteration did.
template <class Pointer> class Scratch {
public:
  struct Copies {
    Pointer array, first;
    long bytes, last;
    OFFLENS_INLINE Pointer operator[](long item) const { return item == last ? array : shifted(first, item * bytes); }
  };
  Scratch(Pointer array, long first, long end, long items) : array(array), span(span_of(array, first, end, true).bytes), items(items) {}
  Scratch(const Scratch &) = delete;
  ~Scratch() {
    if (memory) Pool::give_back(memory);
  }
  Copies get(bool is_parallel = true) {
    if (!has_device || !is_parallel) return {array, array, 0, items - 1};
    const long bytes = static_cast<long>(span.end - span.begin), skew = span.begin % 64;
    memory = Pool::take(items * bytes + 64);
    return {array, shifted(array, reinterpret_cast<long>(memory + skew) - static_cast<long>(span.begin)), bytes, items - 1};
  }

private:
  Pointer array;
  offlens_span span;
  long items;
  char *memory = nullptr;
};

// `array` is the kernel's pointer.
template <class Pointer> Scratch<Pointer> scratch(Pointer array, long first, long end, long items) {
  return {array, first, end, items};
}
