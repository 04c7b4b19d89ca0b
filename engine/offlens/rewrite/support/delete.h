
/* ---- `delete` for what `new (offlens::shared)` gave ----
 *
 * Only files with kernels replace the operators, so a build without kernels keeps the usual ones. */
#if defined(SYCL_LANGUAGE_VERSION) || defined(__ACPP__) || defined(__HIPSYCL__) || defined(OFFLENS_HAS_KERNELS)
#if !defined(OFFLENS_DELETE_PART) && !defined(__SYCL_DEVICE_ONLY__) && !defined(OFFLENS_DEVICE_PASS)
#define OFFLENS_DELETE_PART
extern "C" void *offlens_libc_dlsym(void *, const char *) __asm__("dlsym") __attribute__((weak));

namespace offlens {

// Ordinary memory goes to the operator that this one hides, which may be a sanitizer's or another allocator's.
template <bool IsArray, class... Alignment> void delete_any(const char *symbol, void *memory, Alignment... alignment) {
  static void *hidden;
  void *probe = memory;
  if (offlens_unshare(memory)) return;
  if (__atomic_load_n(&offlens_the_pool.delete_probe, __ATOMIC_RELAXED) == memory)
    __atomic_compare_exchange_n(&offlens_the_pool.delete_probe, &probe, nullptr, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  void *usual = __atomic_load_n(&hidden, __ATOMIC_RELAXED);
  if (!usual) {
    void *const next_library = reinterpret_cast<void *>(-1L); // RTLD_NEXT
    usual = offlens_libc_dlsym ? offlens_libc_dlsym(next_library, symbol) : nullptr;
    if (!usual) usual = reinterpret_cast<void *>(+[](void *block, Alignment...) { free(block); });
    __atomic_store_n(&hidden, usual, __ATOMIC_RELAXED);
  }
  reinterpret_cast<void (*)(void *, Alignment...)>(usual)(memory, alignment...);
}

} // namespace offlens

#define OFFLENS_DELETE __attribute__((weak, noinline)) void operator delete
OFFLENS_DELETE(void *memory) noexcept { offlens::delete_any<false>("_ZdlPv", memory); }
OFFLENS_DELETE[](void *memory) noexcept { offlens::delete_any<true>("_ZdaPv", memory); }
OFFLENS_DELETE(void *memory, size_t) noexcept { ::operator delete(memory); }
OFFLENS_DELETE[](void *memory, size_t) noexcept { ::operator delete[](memory); }
#ifdef __cpp_aligned_new
OFFLENS_DELETE(void *memory, std::align_val_t alignment) noexcept {
  offlens::delete_any<false>("_ZdlPvSt11align_val_t", memory, alignment);
}
OFFLENS_DELETE[](void *memory, std::align_val_t alignment) noexcept {
  offlens::delete_any<true>("_ZdaPvSt11align_val_t", memory, alignment);
}
OFFLENS_DELETE(void *memory, size_t, std::align_val_t alignment) noexcept { ::operator delete(memory, alignment); }
OFFLENS_DELETE[](void *memory, size_t, std::align_val_t alignment) noexcept { ::operator delete[](memory, alignment); }
#endif
#undef OFFLENS_DELETE
#endif
#endif
