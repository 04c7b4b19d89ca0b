/* GCC's C library for GPUs lacks the function behind glibc's `assert`, so kernels get this one. */
#if defined(OFFLENS_EXPECTS_GPU) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__NVCOMPILER)
#ifdef __cplusplus
#define OFFLENS_NO_THROW __THROW
extern "C" {
#else
#define OFFLENS_NO_THROW
#endif
#pragma omp declare target
__attribute__((noreturn, used)) static void offlens_assert_fail(const char *test, const char *file, unsigned line,
                                                                const char *function) OFFLENS_NO_THROW {
  printf("%s:%u: %s: Assertion `%s' failed.\n", file, line, function, test);
  __builtin_abort();
}
#pragma omp end declare target
#pragma omp declare variant(offlens_assert_fail) match(device = {kind(nohost)})
extern void __assert_fail(const char *, const char *, unsigned, const char *) __THROW __attribute__((noreturn));
#ifdef __cplusplus
}
#endif
#endif
