/* ---- The test of whether an iteration reads only what it has written of an array ---- */

// The host tells it of one iteration's accesses, in their order. No element is read or changed.
class Temporary {
public:
  template <class Pointer>
  explicit Temporary(Pointer array) : origin(static_cast<const char *>(address(array, 0))), step(step_bytes(array)) {}

  template <class Element> void write(const Element &element) {
    if (char *marks = marks_of(&element, sizeof element)) memset(marks, 1, sizeof element);
  }
  template <class Element> void read(const Element &element) {
    const char *marks = marks_of(&element, sizeof element);
    if (marks && memchr(marks, 0, sizeof element)) is_written_first = false;
  }

  bool is_written_first = true;
  offlens_range range = {0, 0}; // of the array's first subscript

private:
  // An element ahead of the array's pointer has no marks, and fails the test.
  char *marks_of(const void *element, size_t bytes) {
    const long offset = static_cast<const char *>(element) - origin;
    offlens_touch(&range, offlens_floor_div(offset, step));
    if (offset < 0) return is_written_first = false, nullptr;
    if (written.size() < offset + bytes) written.resize(offset + bytes);
    return &written[offset];
  }
  const char *origin;
  long step;
  std::vector<char> written; // for each byte
};
