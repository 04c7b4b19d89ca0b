#include <memory>
#include <new>
#include <vector>
#if __cplusplus >= 201103L
#include <type_traits>
#include <utility>
#endif

namespace offlens {

/* The argument of `new (offlens::shared) T[n]`. Plain `delete` frees what that gives. */
enum SharedMemory { shared };

/* Whether the program's `delete` knows shared memory. A library that replaces the operator may have won the link. */
inline bool probe_delete() {
  void (*volatile const delete_one)(void *) = ::operator delete;
  void (*volatile const delete_array)(void *) = ::operator delete[];
  void **const probe = &offlens_the_pool.delete_probe;
  void *memory = ::operator new(1);
  __atomic_store_n(probe, memory, __ATOMIC_SEQ_CST);
  delete_one(memory);
  const bool knows_one = !__atomic_load_n(probe, __ATOMIC_SEQ_CST);
  memory = ::operator new[](1);
  __atomic_store_n(probe, memory, __ATOMIC_SEQ_CST);
  delete_array(memory);
  return !__atomic_exchange_n(probe, (void *)0, __ATOMIC_SEQ_CST) && knows_one;
}

inline bool can_delete() {
  static const bool answer = offlens_can_share() && probe_delete();
  return answer;
}

inline void *share_for_new(size_t bytes, size_t alignment) { return can_delete() ? offlens_share(bytes, alignment) : 0; }

template <class T> struct allocator : std::allocator<T> {
  template <class Other> struct rebind {
    typedef allocator<Other> other;
  };
  allocator() OFFLENS_NOEXCEPT {}
  template <class Other> allocator(const allocator<Other> &) OFFLENS_NOEXCEPT {}

  T *allocate(size_t count, const void * = 0) {
    void *const memory = count > size_t(-1) / sizeof(T) ? 0 : offlens_share(count * sizeof(T), __alignof__(T));
    return memory ? static_cast<T *>(memory) : std::allocator<T>::allocate(count);
  }
  void deallocate(T *memory, size_t count) {
    if (!offlens_unshare(memory)) std::allocator<T>::deallocate(memory, count);
  }
#ifdef __cpp_lib_allocate_at_least
  std::allocation_result<T *> allocate_at_least(size_t count) { return {allocate(count), count}; }
#endif
};

} /* namespace offlens */

/* `arguments` are those of the usual operator, which steps in where there is no shared memory. */
#define OFFLENS_NEW(name, alignment, arguments)                   \
  void *const memory = offlens::share_for_new(bytes, alignment);  \
  return memory ? memory : ::operator name arguments

inline void *operator new(size_t bytes, offlens::SharedMemory) { OFFLENS_NEW(new, 1, (bytes)); }
inline void *operator new[](size_t bytes, offlens::SharedMemory) { OFFLENS_NEW(new[], 1, (bytes)); }
inline void *operator new(size_t bytes, offlens::SharedMemory, const std::nothrow_t &tag) OFFLENS_NOEXCEPT {
  OFFLENS_NEW(new, 1, (bytes, tag));
}
inline void *operator new[](size_t bytes, offlens::SharedMemory, const std::nothrow_t &tag) OFFLENS_NOEXCEPT {
  OFFLENS_NEW(new[], 1, (bytes, tag));
}

/* These are called where a constructor throws. */
inline void operator delete(void *memory, offlens::SharedMemory) OFFLENS_NOEXCEPT { ::operator delete(memory); }
inline void operator delete[](void *memory, offlens::SharedMemory) OFFLENS_NOEXCEPT { ::operator delete[](memory); }
inline void operator delete(void *memory, offlens::SharedMemory, const std::nothrow_t &) OFFLENS_NOEXCEPT {
  ::operator delete(memory);
}
inline void operator delete[](void *memory, offlens::SharedMemory, const std::nothrow_t &) OFFLENS_NOEXCEPT {
  ::operator delete[](memory);
}

#ifdef __cpp_aligned_new
inline void *operator new(size_t bytes, std::align_val_t alignment, offlens::SharedMemory) {
  OFFLENS_NEW(new, size_t(alignment), (bytes, alignment));
}
inline void *operator new[](size_t bytes, std::align_val_t alignment, offlens::SharedMemory) {
  OFFLENS_NEW(new[], size_t(alignment), (bytes, alignment));
}
inline void *operator new(size_t bytes, std::align_val_t alignment, offlens::SharedMemory,
                          const std::nothrow_t &tag) noexcept {
  OFFLENS_NEW(new, size_t(alignment), (bytes, alignment, tag));
}
inline void *operator new[](size_t bytes, std::align_val_t alignment, offlens::SharedMemory,
                            const std::nothrow_t &tag) noexcept {
  OFFLENS_NEW(new[], size_t(alignment), (bytes, alignment, tag));
}
inline void operator delete(void *memory, std::align_val_t alignment, offlens::SharedMemory) noexcept {
  ::operator delete(memory, alignment);
}
inline void operator delete[](void *memory, std::align_val_t alignment, offlens::SharedMemory) noexcept {
  ::operator delete[](memory, alignment);
}
#endif
#undef OFFLENS_NEW

#if __cplusplus >= 201103L
namespace offlens {

template <class T> using vector = std::vector<T, allocator<T>>;

template <class T, class... Arguments>
typename std::enable_if<!std::is_array<T>::value, std::unique_ptr<T>>::type make_unique(Arguments &&...arguments) {
  return std::unique_ptr<T>(new (shared) T(std::forward<Arguments>(arguments)...));
}

template <class T> typename std::enable_if<std::is_array<T>::value, std::unique_ptr<T>>::type make_unique(size_t count) {
  return std::unique_ptr<T>(new (shared) typename std::remove_extent<T>::type[count]());
}

/* The count of owners stays in ordinary memory, so that copying the pointer moves no page. */
template <class T, class... Arguments> std::shared_ptr<T> make_shared(Arguments &&...arguments) {
  return std::shared_ptr<T>(offlens::make_unique<T>(std::forward<Arguments>(arguments)...));
}

} /* namespace offlens */
#endif
