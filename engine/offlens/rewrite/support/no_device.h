/* ---- A build by an ordinary compiler, in which the host runs every kernel ---- */

constexpr bool has_device = false;
inline void wait() {}
inline void copy(void *, const void *, size_t) {}
inline void release(char *) {}
inline char *allocate(size_t) { return nullptr; }
template <class... Arguments> void launch(const Arguments &...) {}

template <class Number, class Operation> void atomically(Number &to, Number value, Operation operation) {
@host_atomic.h
}
