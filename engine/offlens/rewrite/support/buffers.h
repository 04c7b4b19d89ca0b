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
template <class Element> size_t number_bytes(Element *) { return sizeof(std::remove_all_extents_t<Element>); }
template <class Row> size_t number_bytes(Rows<Row> array) { return number_bytes(array.first); }

template <class Element> Element *rows(Element *elements) { return elements; }
template <class Element, class... Lengths> auto rows(Element *elements, long length, Lengths... lengths) {
  const long row_bytes = (length * ... * lengths) * (long)sizeof(Element);
  return Rows<decltype(rows(elements, lengths...))>{rows(elements, lengths...), row_bytes};
}

struct Mode {
  bool reads, writes;
  long stores;
};
constexpr Mode in{true, false, 0}, out{false, true, 0}, inout{true, true, 0};
// The kernel writes so many different numbers, and reads none before. If that is all of them, none is copied in.
constexpr Mode overwrites(long numbers) { return {true, true, numbers}; }

inline constexpr offlens_driver driver{
    [](offlens_block *block) {
      const size_t skew = block->span.begin % 64; // so that both copies are aligned alike
      block->device = allocate(block->span.end - block->span.begin + skew) + skew;
    },
    [](const offlens_block *block, offlens_span span, int to_device) {
      char *host = reinterpret_cast<char *>(span.begin), *device = block->device + (span.begin - block->span.begin);
      copy(to_device ? device : host, to_device ? host : device, span.end - span.begin);
    },
    [](const offlens_block *block) { release(block->device - block->span.begin % 64); }};

// Copies in when a kernel first asks for it, and back when it goes out of scope.
class Transfer {
public:
  Transfer(offlens_span span, bool is_read) : span(span), written(span), is_read(is_read), previous(newest) {
    newest = this;
  }
  Transfer(const Transfer &) = delete;
  ~Transfer() {
    copy_back();
    newest = previous;
  }
  operator offlens_span() const { return span; }

  void copy_back() {
    if (block) wait();
    if (block == &own && span.writes && written.begin != written.end) driver.copy(&own, written, 0);
    if (block == &own) driver.release(&own);
    block = nullptr;
  }

protected:
  // From a host address to the device's. Where there is nothing to copy, to one that no kernel can read.
  long distance(const void *host) {
    if (span.begin == span.end) return host ? 64 - reinterpret_cast<long>(host) : 0;
    if (!block) acquire();
    return reinterpret_cast<long>(block->device) - static_cast<long>(block->span.begin);
  }
  offlens_span span, written;

private:
  void acquire() {
    // Holding one span may move another that overlaps it, so all are held before any address is given out.
    for (Transfer *each = newest; each; each = each->previous) offlens_hold(each->span, each->is_read, &driver);
    if ((block = offlens_find(span, &driver))) {
      if (span.writes) block->newer = offlens_hull(block->newer, written);
      return;
    }
    block = &own;
    own.span = span;
    driver.allocate(&own);
    if (is_read) driver.copy(&own, span, 1);
  }
  bool is_read;
  offlens_block own{}, *block = nullptr;
  Transfer *previous;
  static inline thread_local Transfer *newest = nullptr;
};

// The elements of an array from `first` up to `end`. The device's pointer takes the same subscripts as the host's.
template <class Pointer> class Buffer : public Transfer {
public:
  Buffer(Pointer host, long first, long end, Mode mode)
      : Transfer(offlens_span_of(address(host, first), address(host, end), mode.writes),
                 mode.reads && address(host, end) != shifted(address(host, first), mode.stores * number_bytes(host))),
        host(host) {}
  Buffer(Pointer host, offlens_range range, Mode mode) : Buffer(host, range.first, range.end, mode) {}

  void writes_only(long first, long end) { written = offlens_span_of(address(host, first), address(host, end), 1); }
  Pointer get() { return shifted(host, distance(address(host, 0))); }
  auto view(size_t count) { return offlens::view(get(), count); }

private:
  template <class> friend class Scratch;
  Pointer host;
};

// A temporary array for each work-item. The last one uses the array itself, as the last iteration did.
template <class Pointer> class Scratch {
public:
  struct Copies {
    Pointer shared, first;
    long bytes, last;
    OFFLENS_INLINE Pointer operator[](long item) const { return item == last ? shared : shifted(first, item * bytes); }
  };
  Scratch(Buffer<Pointer> &buffer, long items) : buffer(buffer), items(items) {}
  Scratch(const Scratch &) = delete;
  ~Scratch() {
    wait();
    if (memory) release(memory);
  }
  Copies get() {
    const long bytes = static_cast<long>(buffer.span.end - buffer.span.begin), skew = buffer.span.begin % 64;
    memory = allocate(items * bytes + 64);
    const long distance = reinterpret_cast<long>(memory + skew) - static_cast<long>(buffer.span.begin);
    return {buffer.get(), shifted(buffer.host, distance), bytes, items - 1};
  }

private:
  Buffer<Pointer> &buffer;
  long items;
  char *memory = nullptr;
};

// Whether nothing that the kernel writes is also touched under another name.
inline bool disjoint(std::initializer_list<offlens_span> spans) {
  for (const offlens_span &one : spans)
    for (const offlens_span &other : spans)
      if (&one != &other && one.writes && offlens_meet(one, other)) return false;
  return true;
}
