/* ---- The test of whether the rows behind arrays of pointers lie apart ---- */

class RowCheck {
public:
  // `slot` is where the pointer to the row is stored. Iterations that share one are known not to meet.
  void note(int array, const void *slot, Span span) {
    if (span.bytes.begin != span.bytes.end) pieces.push_back({array, slot, span.bytes});
  }

  bool are_apart() {
    const auto by_row = [](const Piece &one, const Piece &other) {
      return one.array != other.array ? one.array < other.array : one.slot < other.slot;
    };
    std::sort(pieces.begin(), pieces.end(), by_row);
    std::vector<offlens_span> rows;
    for (size_t at = 0; at < pieces.size(); ++at) {
      if (!at || by_row(pieces[at - 1], pieces[at])) rows.push_back(pieces[at].bytes);
      const int writes = rows.back().writes | pieces[at].bytes.writes;
      rows.back() = offlens_hull(rows.back(), pieces[at].bytes);
      rows.back().writes = writes;
    }
    std::sort(rows.begin(), rows.end(), [](offlens_span one, offlens_span other) { return one.begin < other.begin; });
    uintptr_t touched_end = 0, written_end = 0;
    for (const offlens_span &row : rows) {
      if (row.begin < (row.writes ? touched_end : written_end)) return false;
      if (row.end > touched_end) touched_end = row.end;
      if (row.writes && row.end > written_end) written_end = row.end;
    }
    return true;
  }

private:
  struct Piece {
    int array;
    const void *slot;
    offlens_span bytes;
  };
  std::vector<Piece> pieces;
};
